"""Lists the fields of an IPTC block."""

from collections.abc import Iterator

_APPLICATION_RECORD = 2


def read_iptc(data: bytes) -> Iterator[tuple[int, str]]:
    """Each field's number, with its text."""
    position = 0
    while data.startswith(b"\x1c", position) and position + 5 <= len(data):
        record, number, start = data[position + 1], data[position + 2], position + 5
        position = start + int.from_bytes(data[start - 2 : start])
        text = data[start:position].decode(errors="replace").strip("\0 ")
        if record == _APPLICATION_RECORD and text:
            yield number, text
