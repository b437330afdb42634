defaults:
  - schema/ReportSettings
  - base/command
  - _self_
  - override hydra/help: command
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: report

hydra:
  help:
    header: Show the status of many runs, rank them over their seeds, and overlay their curves.
    footer: |
      python -m recipes.report                                  # everything under outputs/
      python -m recipes.report runs=outputs/simclr metric=eval/top1 run_dir=paper
      python -m recipes.report "runs=outputs/classify/cifar10-*" "over=[seed,engine]"
      python -m recipes.report columns=task.label_fraction "names=['Scratch: init_from=null']"
