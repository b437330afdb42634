defaults:
  - schema/ExamplesSettings
  - base/training
  - _self_
  - model: null # a public model, in place of run=RUN
  - family: photos # a dataset's file may name another
  - dataset: null # the run's own
  - hardware: auto
  - override hydra/help: command
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: examples

hydra:
  help:
    header: List and draw a class's examples - all, or those classified rightly or wrongly.
    footer: |
      python -m recipes.examples run=RUN label=cat
      python -m recipes.examples run=RUN label=3 split=train which=wrong
