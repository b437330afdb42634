defaults:
  - schema/EvaluateSettings
  - base/training
  - _self_
  - model: null # a public model, in place of run=RUN
  - family: photos # a dataset's file may name another
  - dataset: null # the run's own
  - hardware: auto
  - override hydra/help: command
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: evaluate

hydra:
  help:
    header: Score a model, on its own dataset or another.
    footer: |
      python -m recipes.evaluate run=RUN
      python -m recipes.evaluate run=RUN dataset.eval_split=test
      python -m recipes.evaluate run=RUN dataset=folder dataset.path=photos
      python -m recipes.evaluate model=huggingface model.name=facebook/dinov2-small dataset=cifar10
      python -m recipes.evaluate model=timm model.name=resnet18.a1_in1k dataset=cifar10 image_size=64
