# resident for a small set on a GPU (Lightning), graph on a TPU pod and for streaming, else host.
name: auto
