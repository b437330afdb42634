# graph on a TPU and for streaming, else host.
name: auto
