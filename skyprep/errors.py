"""The error that users are meant to read."""


class SkyError(ValueError):
    """Bad input. The message is one line: the file, the cause and the way out."""


def check_version(path: object, version: object, supported: int) -> None:
    """Refuse a stored format that is newer than this code."""
    if version not in range(supported + 1):
        raise SkyError(
            f"{path}: its format version, {version}, is newer than {supported}. Upgrade skydome."
        )
