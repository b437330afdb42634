"""The recipes that train nothing. Internal."""
