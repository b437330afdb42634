# Predict a sequence of tokens from text, from an image or from nothing.
defaults:
  - /schema/Seq2SeqSettings@_here_
  - _self_

_target_: "framework.engines.{engine}.tasks.seq2seq.Seq2Seq"
name: seq2seq
workload: framework.workloads.sequences.SequenceToSequence
