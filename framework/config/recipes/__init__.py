"""The schemas of each recipe, in a module of its name.

A module lists its dataclasses in `SCHEMAS`, and `conf/` refers to each as `schema/ClassName`.
"""
