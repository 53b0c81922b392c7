import io
import sys

from geotell.cli.console import say, say_table, tell


def test_a_stream_that_lacks_a_letter_gets_its_code(monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    say_table(["city"], [["東京"]])
    say("São Paulo ≤ 1")
    tell("Łódź")

    for stream in streams.values():
        stream.seek(0)
    out, err = (stream.read() for stream in streams.values())
    assert "\\u6771\\u4eac" in out and "São Paulo \\u2264 1" in out
    assert err == "\\u0141ód\\u017a\n"
