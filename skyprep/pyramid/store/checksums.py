"""Zarr's `crc32c` codec: the bytes, then their CRC-32C as a little-endian uint32."""

import google_crc32c

CODEC = {"name": "crc32c"}
SIZE = 4
_RESIDUE = 0x48674BC7  # the CRC-32C of any bytes that end in their own


def sealed(data: bytes) -> bytes:
    return data + google_crc32c.value(data).to_bytes(SIZE, "little")


def is_intact(data: bytes) -> bool:
    return len(data) > SIZE and google_crc32c.value(data) == _RESIDUE


def unsealed(data: bytes) -> bytes:
    """Return the bytes without their checksum. Raises ValueError if they do not match it."""
    if not is_intact(data):
        raise ValueError("the checksum does not match")
    return data[:-SIZE]
