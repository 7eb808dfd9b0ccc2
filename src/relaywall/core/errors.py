"""The errors that a user can cause. Each message names the cause and the remedy."""


class RelaywallError(Exception):
    """Base of every error that relaywall raises on purpose."""


class InputError(RelaywallError, ValueError):
    """A file, array or setting that cannot be used as it is."""


class UnsupportedScanError(RelaywallError):
    """A method cannot honour the geometry of the scan."""


class TooBigError(RelaywallError):
    """A job needs more memory than there is."""


class OutputError(RelaywallError):
    """An output cannot be written safely."""
