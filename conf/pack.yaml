defaults:
  - schema/PackSettings
  - base/training
  - _self_
  - family: photos # a dataset's file may name another
  - dataset: null
  - override hydra/help: command
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: pack

hydra:
  help:
    header: Decode a dataset's images once, for training with dataset.packed=PATH.
    footer: |
      python -m recipes.pack dataset=folder dataset.path=photos output=photos.pack
      python -m recipes.pack dataset=imagenet short_side=320 output=/fast/imagenet.pack
      python -m recipes.pack dataset=horse2zebra short_side=null
