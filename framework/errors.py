"""The errors that are shown to users without a traceback."""


class UserError(Exception):
    """A mistake in the settings or the input. The message names the cause and the fix."""


class RunError(Exception):
    """Training began and could not go on. What was saved is still in the run folder."""


def out_of_memory(batch_size: int) -> RunError:
    return RunError(
        f"The device ran out of memory with batch_size={batch_size}.\n"
        "Lower batch_size or image_size, or use more devices."
    )


def lost_ranks(rank: int, cause: str) -> RunError:
    last_line = cause.strip().rpartition("\n")[2]
    return RunError(
        f"Rank {rank} has lost the other ranks ({last_line}). Their output may say why.\n"
        "Start all of them again to go on from the last checkpoint."
    )
