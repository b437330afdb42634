# Threads decode, then one fused kernel renders each image. Both engines.
name: host
