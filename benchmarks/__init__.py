"""Timings beside other libraries. Not installed, and not part of the tests."""
