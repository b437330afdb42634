"""The errors that are shown to users without a traceback."""

import sys

FAILED, MISTAKE, SIGNALLED = 1, 2, 128  # exit statuses; a signal's number is added to the last


class UserError(Exception):
    """A mistake in the settings or the input. The message names the cause and the fix."""


class RunError(Exception):
    """Training began and could not go on. What was saved is still in the run folder."""


def complain(error: UserError | RunError) -> int:
    """Show the error, and return the exit status for it."""
    print(f"Error: {error}", file=sys.stderr)
    return MISTAKE if isinstance(error, UserError) else FAILED


def out_of_memory(batch_size: int) -> RunError:
    return RunError(
        f"The device ran out of memory with batch_size={batch_size}.\n"
        "Lower batch_size, cut it into micro-batches with accumulate, or use more devices."
    )


def lost_ranks(rank: int, cause: str) -> RunError:
    last_line = cause.strip().rpartition("\n")[2]
    return RunError(
        f"Rank {rank} has lost the other ranks ({last_line}). Their output may say why.\n"
        "Start all of them again to go on from the last checkpoint."
    )
