recipe: classify
engine: lightning
precision: float64
batch_size: 4
accumulate: 1
epochs: 100.0
steps: 4
seed: 0
data_dir: data
run_dir: shards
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
  _target_: framework.engines.{engine}.tasks.classify.Classify
  name: classify
  workload: framework.workloads.classification.Classification
  options: {}
  metrics: {}
  target: class
  balance: none
  fit_classifier: false
  freeze_batch_norm: false
  relative_lr: null
  zoom_numbers: true
  layer_decay: null
  label_smoothing: 0.1
  smoothing_from: 0
  label_fraction: 1.0
  freeze: -1
  projection_layer: null
  decayed: weights
  train_size: null
  tta: none
  teacher: null
  temperature: 1.0
dataset:
  _target_: framework.data.sources.webdataset.WebDataset
  name: webdataset
  path: images.tar
  train_split: train
  eval_split: null
  limit: null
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
  - _target_: framework.augment.operations.AreaCrop
    min_area: 0.35
  - _target_: framework.augment.operations.Flip
    probability: 0.5
  - _target_: framework.augment.operations.Normalize
    mean:
    - 0.485
    - 0.456
    - 0.406
    std:
    - 0.229
    - 0.224
    - 0.225
  eval:
  - _target_: framework.augment.operations.ResizeCenterCrop
    fraction: 0.875
  - _target_: framework.augment.operations.Normalize
    mean:
    - 0.485
    - 0.456
    - 0.406
    std:
    - 0.229
    - 0.224
    - 0.225
  views: []
  min_area: 0.35
  flip: 0.5
  vertical_flip: null
  quarter_turn: null
  strength: null
  blur: null
  cutout: null
  local_views: null
  local_size: null
trust_code: false
min_steps: 0
