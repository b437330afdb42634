"""Sources, sample order and the host loader. Internal unless docs/api.md lists a name."""
