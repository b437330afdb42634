# @package _global_
# python -m recipes.seq2seq experiment=seq2seq_t5_multi30k_cpu
# Fine-tunes t5-small on Multi30k, on a CPU.
defaults:
  - override /dataset: multi30k
  - override /model: huggingface

epochs: 0.295 # 200 steps
batch_size: 1024
model:
  name: google-t5/t5-small
dataset:
  eval_split: validation[:200]
task:
  prefix: "translate English to German: "
