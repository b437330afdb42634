# The GPUs if there are any, else the CPU.
name: auto
