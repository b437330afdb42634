defaults:
  - schema/PredictSettings
  - base/training
  - _self_
  - model: null # a public model, in place of run=RUN
  - hardware: auto
  - override hydra/help: command
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: predict

hydra:
  help:
    header: Classify, embed or translate a folder of images.
    footer: |
      python -m recipes.predict run=RUN input=photos output=classes.csv top_k=3
      python -m recipes.predict run=RUN input=photos probabilities=true explain=heat_maps
      python -m recipes.predict run=RUN input=photos output=embeddings.npz
      python -m recipes.predict run=RUN input=horses output=zebras direction=a2b
      python -m recipes.predict model=timm model.name=resnet18.a1_in1k input=photos
