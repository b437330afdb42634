# @package _global_
# What every training recipe shares.
defaults:
  - command
  - _self_

data_dir: ${oc.env:TANDEM_DATA_DIR,data}
