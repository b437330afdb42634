app_name: check
template: |
  Audit a dataset, and draw what the network will see. Nothing is trained, and no engine is needed.
  The exit status is 1 if it finds a problem.

  == Examples ==
  python -m recipes.check dataset=folder dataset.path=photos
  python -m recipes.check dataset=cifar10 recipe=simclr augmentation.strength=1
  python -m recipes.check dataset=unpaired dataset.path=DIR
  python -m recipes.check dataset=parallel dataset.path=corpus dataset.source=en dataset.target=de
  python -m recipes.check dataset=imagenet dataset.limit=10000   # a sample of each split

  == Settings (key=value) ==
  recipe    classify, simclr, cyclegan, pix2pix, seq2seq or pretrain; unset: the first that fits
  run_dir   the folder for this command's output
  Every setting of that recipe is taken too. Add --cfg job to list them.

  == Choices (group=option) ==
  $APP_CONFIG_GROUPS
