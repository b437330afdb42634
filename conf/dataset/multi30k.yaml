# Multi30k: 29,000 + 1,014 + 1,000 captions in English and German, downloaded once (1.3 MB).
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: sentences

_target_: framework.data.text.multi30k.Multi30k
name: multi30k
source: en
target: de
vocab_size: 4000
