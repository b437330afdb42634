# Later entries win, and the command line wins over all of them.
defaults:
  - schema/EncoderSettings
  - base/training
  - _self_
  - task: simclr
  - family: photos # a dataset's file may name another
  - dataset: digits
  - preset: simclr/${family} # picks the model, augmentation, optimizer and sizes
  - hardware: auto
  - loader: auto
  - tracker: none
  - experiment: null
  - override hydra/help: tandem
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: simclr
sweep:
  metric: auto # kNN accuracy, or without labels the effective rank

hydra:
  help:
    header: Pretrain an image encoder with SimCLR, and score it by kNN and a linear probe.
    footer: |
      python -m recipes.simclr                                  # the embedded digits, offline
      python -m recipes.simclr dataset=cifar10                  # the published CIFAR-10 recipe
      python -m recipes.simclr dataset=folder dataset.path=photos epochs=50
      python -m recipes.simclr hardware=tpu dataset=imagenet dataset.path=gs://BUCKET/tfds
      python -m recipes.simclr engine=tensorflow tracker=wandb
      python -m recipes.simclr --multirun task.temperature=0.1,0.5 seed=0,1
      python -m recipes.simclr dataset=imagenet --cfg job       # print the settings only
