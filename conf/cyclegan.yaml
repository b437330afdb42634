# Later entries win, and the command line wins over all of them.
defaults:
  - schema/TranslationSettings
  - base/training
  - _self_
  - task: cyclegan
  - family: unpaired # a dataset's file may name another
  - dataset: digit_styles
  - preset: ${presets}/${family} # picks the model, augmentation, optimizer and sizes
  - hardware: auto
  - loader: auto
  - tracker: none
  - experiment: null
  - override hydra/help: tandem
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: cyclegan
sweep:
  metric: auto # PSNR, or without pairs KID

hydra:
  help:
    header: Learn to translate between two unpaired sets of images with CycleGAN or CUT.
    footer: |
      python -m recipes.cyclegan                                # digits in two styles, offline
      python -m recipes.cyclegan dataset=horse2zebra            # the published recipe
      python -m recipes.cyclegan dataset=unpaired dataset.path=DIR   # DIR/trainA, DIR/trainB
      python -m recipes.cyclegan task=cut dataset=unpaired dataset.a_path=day dataset.b_path=night
      python -m recipes.cyclegan engine=tensorflow task.adversarial=wgan task.penalty=wgan-gp
      python -m recipes.predict run=RUN input=DIR output=DIR direction=b2a
      python -m recipes.evaluate run=RUN                        # FID and KID
