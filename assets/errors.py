class ShowtellError(Exception):
    """Something that the user can mend. The message names the cause, and is shown without a traceback."""


class BadFile(ShowtellError):
    """One file is at fault, not the machine: its video is set aside and the run goes on."""


class Damaged(ShowtellError):
    """Something in the store is not as it was written. The next run of its asset rebuilds it."""
