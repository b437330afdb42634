# @package _global_
# What every training recipe shares.
data_dir: ${oc.env:TANDEM_DATA_DIR,data}

# Tandem owns the run folder, so Hydra makes none.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${scratch_dir:}
    subdir: .
