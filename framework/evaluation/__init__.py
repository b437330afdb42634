"""Metrics and pictures computed from NumPy arrays, for either engine. Internal."""
