"""A program that writes the tensors of a torch file to standard output, as safetensors.

It has a process of its own, since the caller's may hold TensorFlow. It runs no code from the file.
"""

import sys

import safetensors.torch
import torch

if __name__ == "__main__":
    try:
        state = torch.load(sys.argv[1], "cpu", weights_only=True)
        tensors = {name: x.float().contiguous().clone() for name, x in state.items()}
    except Exception as error:  # torch raises many kinds on a file that it refuses
        sys.exit(type(error).__name__)
    sys.stdout.buffer.write(safetensors.torch.save(tensors))
