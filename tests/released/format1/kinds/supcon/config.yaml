recipe: pretrain
engine: lightning
precision: float64
batch_size: 4
accumulate: 1
epochs: 15.0
steps: 4
seed: 0
data_dir: data
run_dir: supcon
resume: true
stop_after: 2
init_from: null
checkpoint: null
checkpoint_every: null
keep_checkpoints: 5
log_every: 1
eval_every: null
keep_best: null
patience: null
debug: false
task:
  _target_: framework.engines.{engine}.tasks.supcon.SupCon
  name: supcon
  workload: framework.workloads.contrastive.SupervisedContrastive
  options: {}
  metrics: {}
  probe: true
  knn_k: 20
  knn_temperature: 0.1
  knn_bank: 50000
  projector:
    layers: 2
    hidden_dim: 4
    out_dim: 4
  temperature: 0.1
  use_labels: true
dataset:
  _target_: framework.data.sources.digits.Digits
  name: digits
  path: null
  train_split: train
  eval_split: null
  limit: 20
  streaming: false
  options: {}
  holdout: 0.1
  labelled: true
  labels: null
  encoding: null
  image_key: null
  label_key: null
  skip_broken: false
  value_range: null
  bands: null
  packed: null
  group_key: null
  group_pattern: null
  folds: null
  fold: 0
  allow_overlap: false
  from_run: null
  config: null
model:
  _target_: framework.engines.{engine}.models.vit.ViT
  name: vit_micro
  depth: 1
  width: 4.0
  stem: auto
  sk_ratio: 0.0
  se_ratio: 0.0
  global_bn: true
  pretrained: false
  options:
    layer_scale: 0.1
    grid: 2
  heads: 1
  patch_size: 4
  drop_path: 0.0
  digest: null
optimizer:
  name: adamw
  lr: 0.001
  lr_scaling: none
  weight_decay: 0.05
  final_weight_decay: null
  momentum: 0.9
  nesterov: false
  classic_momentum: true
  trust_coefficient: 0.001
  beta1: 0.9
  beta2: 0.999
  eps: 1.0e-08
  clip_norm: null
  schedule: cosine
  warmup_epochs: 1.0
  warmup_steps: 0
  warmup_from: 0.0
  decay_from: 0.0
  step_epochs: 30.0
  step_factor: 0.1
  per_epoch: false
  average_decay: null
  average_every: 32
  _target_: null
  options: {}
hardware:
  name: cpu
  devices: 1
  nodes: 1
  threads: null
  compile: false
  channels_last: false
  steps_per_call: 10
  tpu: local
  zone: null
  project: null
loader:
  name: host
  threads: 2
  prefetch: 2
  cache: null
  shuffle_buffer: null
  finish: host
lightning:
  callbacks: {}
  profiler: null
  ddp:
    bucket_cap_mb: null
    gradient_as_bucket_view: false
    find_unused_parameters: true
tracker:
  name: none
  project: tandem
  entity: null
  group: null
  tags: []
  mode: online
  log_weights: false
  _target_: null
  options: {}
sweep:
  metric: auto
  direction: auto
  id: null
image_size: 8
augmentation:
  train:
  - _target_: framework.augment.operations.PixelCrop
    min_side: 5
    max_side: 8
  - _target_: framework.augment.operations.ColorDistortion
    strength: 0.5
    saturation: 0.0
    hue: 0.0
    grey_probability: 0.0
  eval: []
  views: []
  min_area: null
  flip: null
  vertical_flip: null
  quarter_turn: null
  strength: 0.5
  blur: null
  cutout: null
  local_views: null
  local_size: null
trust_code: false
