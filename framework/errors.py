"""The errors that are shown to users without a traceback."""


class UserError(Exception):
    """A mistake in the settings or the input. The message names the cause and the fix."""


class RunError(Exception):
    """Training began and could not go on. What was saved is still in the run folder."""
