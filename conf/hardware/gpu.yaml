# NVIDIA GPUs, in bfloat16 where they have it and in float16 elsewhere.
name: gpu
