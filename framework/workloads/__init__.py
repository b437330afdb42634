"""The engine-neutral half of each task: what it is fed, and how it is scored. Internal."""
