"""The one error that users see."""


class PemwatchError(Exception):
    """A mistake that the user can mend. Its message is one line: the cause, and what to do."""
