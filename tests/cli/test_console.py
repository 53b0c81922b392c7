import io
import sys

from rich.table import Table

from geotell.cli.console import say, show, tell


def test_a_stream_that_lacks_a_letter_gets_its_code(monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    table = Table("city")
    table.add_row("東京")
    show(table)
    say("São Paulo ≤ 1")
    tell("Łódź")

    for stream in streams.values():
        stream.seek(0)
    out, err = (stream.read() for stream in streams.values())
    assert "\\u6771\\u4eac" in out and "São Paulo \\u2264 1" in out
    assert err == "\\u0141ód\\u017a\n"
