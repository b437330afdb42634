# graph on a TPU pod and for streaming, else host.
name: auto
