# @package _global_
# Tandem owns the output folder, so Hydra makes none.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${scratch_dir:}
    subdir: .
