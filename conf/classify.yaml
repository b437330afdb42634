# Later entries win, and the command line wins over all of them.
defaults:
  - schema/ClassifierSettings
  - base/training
  - _self_
  - task: classify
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

recipe: classify
sweep:
  metric: auto

hydra:
  help:
    header: Train an image classifier, from scratch, from a pretrained encoder or from a teacher.
    footer: |
      python -m recipes.classify                                # the embedded digits, offline
      python -m recipes.classify dataset=folder dataset.path=photos
      python -m recipes.classify experiment=classify_cifar10_fast
      python -m recipes.classify task=linear_eval init_from=RUN dataset=cifar10
      python -m recipes.classify task=finetune init_from=RUN task.label_fraction=0.1
      python -m recipes.classify task=distill task.teacher=RUN model=resnet10
      python -m recipes.classify dataset=imagenet --cfg job     # print the settings only
