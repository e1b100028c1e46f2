"""The error that users are meant to read."""


class SkyError(ValueError):
    """Bad input. The message is one line: the file, the cause and the way out."""
