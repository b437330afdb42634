# Later entries win, and the command line wins over all of them.
defaults:
  - schema/TranslationSettings
  - base/training
  - _self_
  - task: pix2pix
  - family: paired # a dataset's file may name another
  - dataset: digit_pairs
  - preset: pix2pix/${family} # picks the model, augmentation, optimizer and sizes
  - hardware: auto
  - loader: auto
  - tracker: none
  - experiment: null
  - override hydra/help: tandem
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: pix2pix
sweep:
  metric: eval/psnr

hydra:
  help:
    header: Learn a translation from pairs of images with pix2pix.
    footer: |
      python -m recipes.pix2pix                                   # digits in two styles, offline
      python -m recipes.pix2pix dataset=paired dataset.path=DIR   # DIR/trainA, DIR/trainB
      python -m recipes.pix2pix dataset=paired dataset.a_path=noisy dataset.b_path=clean
      python -m recipes.pix2pix experiment=pix2pix_published dataset.path=DIR   # needs a GPU
      python -m recipes.predict run=RUN input=DIR output=DIR
