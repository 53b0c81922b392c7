"""`geotell ui`"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Annotated

import typer

from geotell.cli.console import say, tell
from geotell.cli.options import BaseUrl, Catalogue, flag, option
from geotell.cli.own_photos import MODEL

_MODELS = "Offer this model too. The page asks before it sends a photo. Repeatable."


def command(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port. 0 is any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, flag("--no-browser", "Print the address without opening it.")
    ] = False,
    models: Annotated[list[str] | None, option("MODEL", _MODELS, *MODEL)] = None,
    base_url: BaseUrl = None,
    catalogue: Catalogue = None,
) -> None:
    """Audit and protect photos and videos in your browser."""
    import webbrowser

    from geotell.models.registry import open_locator, with_base_url
    from geotell.support.files import scratch_folder
    from geotell.web import jobs
    from geotell.web.models import LOCAL_MODELS
    from geotell.web.server import PageServer

    choices = with_base_url([n for n in models or () if n not in LOCAL_MODELS], base_url, catalogue)
    locators = [open_locator(choice, catalogue=catalogue) for choice in choices]
    _forbid_core_dumps()
    # SIGTERM and SIGHUP come as SystemExit.
    with suppress(KeyboardInterrupt, SystemExit), scratch_folder(Path(gettempdir())) as folder:
        server = PageServer(folder, port, locators)
        say(server.url)
        sys.stdout.flush()
        tell(f"Photos are held in memory only, and videos in {folder}.")
        tell("If no page opens, open the address above. Press Ctrl+C to stop and forget the files.")
        if not no_browser:
            # Some browsers do not return until they are closed.
            launcher = server.launcher.as_uri()
            threading.Thread(target=webbrowser.open, args=[launcher], daemon=True).start()
        server.run()
    if jobs.any_running():
        # Python's usual exit would abort inside a detector that is still at work.
        os._exit(0)


def _forbid_core_dumps() -> None:
    """Keep a crash from writing the photos in memory to disk."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
