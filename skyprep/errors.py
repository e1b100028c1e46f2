"""The error that users are meant to read."""


class SkyError(ValueError):
    """Bad input. The message is one line: the file, the cause and the way out."""


def one_line(error: SkyError | OSError) -> str:
    """Return an error as users should read it, with no error number."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def check_version(path: object, version: object, supported: int) -> None:
    """Refuse a stored format that is newer than this code."""
    if version not in range(supported + 1):
        raise SkyError(
            f"{path}: its format version, {version}, is newer than {supported}. Upgrade skydome."
        )
