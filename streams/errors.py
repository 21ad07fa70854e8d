"""The error that says a retry may help."""

from ..models.errors import PemwatchError


class Outage(PemwatchError):
    """A server cannot be used for now. The worker waits and tries again; other commands stop and say so."""
