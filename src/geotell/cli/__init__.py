"""The command line: parse, call, print."""

from geotell.cli.app import main

__all__ = ["main"]
