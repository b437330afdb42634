"""The datasets that ship with Tandem, one module for each kind of storage. Internal."""
