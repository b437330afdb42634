defaults:
  - schema/ExportSettings
  - base/training
  - _self_
  - model: null # a public model, in place of run=RUN
  - hardware: auto
  - override hydra/help: command
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: export

hydra:
  help:
    header: Write a model for another runtime, and check it there.
    footer: |
      python -m recipes.export run=RUN format=onnx output=model.onnx
      python -m recipes.export run=RUN format=saved_model output=saved
      python -m recipes.export run=RUN format=torch output=model.pt direction=b2a
      python -m recipes.export run=RUN format=backbone output=backbone.pt
      python -m recipes.export run=RUN format=ctranslate2 precision=int8 output=translator
