"""Turning inputs into text with a trained sequence model: searches, and their output."""
