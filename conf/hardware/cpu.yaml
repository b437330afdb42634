# Several devices work too: processes on Lightning, logical devices on TensorFlow.
name: cpu
