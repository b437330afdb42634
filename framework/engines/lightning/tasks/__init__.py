"""Tasks: each owns its network, its loss and its step."""
