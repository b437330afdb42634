"""The TensorFlow engine. Internal unless docs/api.md lists a name."""
