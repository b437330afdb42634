# Event files in the run folder. Needs the extra: pip install '.[tensorboard]'
name: tensorboard
