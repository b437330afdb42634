"""Packs: a dataset's images, decoded once and mapped into memory. Internal."""
