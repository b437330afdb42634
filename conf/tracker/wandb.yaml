# Weights & Biases. Without a login the run is recorded offline, to be uploaded later.
name: wandb
project: tandem
entity: null  # the login's default
group: null  # the sweep, if there is one
tags: []
mode: online  # or offline; online needs a login, and yields to WANDB_MODE
log_weights: false  # the finished run's weights, as an artifact
