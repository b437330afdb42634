"""The PyTorch Lightning engine. Internal unless docs/api.md lists a name."""
