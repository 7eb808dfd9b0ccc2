"""The mark in every file that relaywall writes, by which it knows what it may replace."""


def signature(kind: str) -> str:
    """The mark of one kind of file, so that a result never replaces a capture."""
    return f"relaywall wrote this {kind}"
