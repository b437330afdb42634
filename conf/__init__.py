"""The Hydra config tree; a package so that wheels carry it."""
