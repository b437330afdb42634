# @package _global_
# The TPU of this VM, or with hardware.tpu=NAME a pod.
engine: tensorflow
precision: bfloat16
hardware:
  name: tpu
