"""Policies, their draws and the host renderer. Internal unless docs/api.md lists a name."""
