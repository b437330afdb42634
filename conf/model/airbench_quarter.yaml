# The airbench network at a quarter of the width, which trains in minutes on a CPU.
_target_: "framework.engines.{engine}.models.airbench.Airbench"
name: airbench_quarter
width: 0.25
global_bn: true
