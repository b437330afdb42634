# Later entries win, and the command line wins over all of them.
defaults:
  - schema/PretrainSettings
  - base/training
  - _self_
  - task: simclr
  - family: photos # a dataset's file may name another
  - dataset: digits
  - preset: ${presets}/${family} # picks the model, augmentation, optimizer and sizes
  - hardware: auto
  - loader: auto
  - tracker: none
  - experiment: null
  - override hydra/help: tandem
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: pretrain
sweep:
  metric: auto # kNN accuracy, or without labels the effective rank

hydra:
  help:
    header: Pretrain an image encoder by any method, and score it by kNN, a linear probe and its rank.
    footer: |
      python -m recipes.pretrain task=byol                      # the embedded digits, offline
      python -m recipes.pretrain task=dino dataset=folder dataset.path=photos
      python -m recipes.pretrain task=distill_features task.teacher=facebook/dinov2-small dataset=cifar10
      python -m recipes.pretrain task=mae engine=tensorflow
      python -m recipes.pretrain --multirun task=simclr,byol,vicreg
      python -m recipes.pretrain task=dino dataset=imagenet --cfg job   # print the settings only
