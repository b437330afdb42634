"""Typed settings, and how a command line becomes them. Internal."""
