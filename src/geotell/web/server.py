"""Serves the page to this machine alone."""

import os
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from geotell.models.registry import Model
from geotell.support.errors import InputError
from geotell.web.app import create_app
from geotell.web.guard import ADDRESS, Guard


class PageServer:
    """Listens from the moment that it is made, so `url` can be opened before `run` is called."""

    def __init__(self, port: int = 0, models: Sequence[Model] = ()) -> None:
        """Port 0 is any free one. `models` are offered along with `local`."""
        try:
            self._listener = socket.create_server((ADDRESS, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise InputError(f"Port {port} cannot be used ({reason}). Leave out --port.") from error
        port = self._listener.getsockname()[1]
        self._scratch = TemporaryDirectory(prefix="geotell-", ignore_cleanup_errors=True)
        self.video_folder = Path(self._scratch.name)
        """Only this user can read it, and it goes when `run` ends."""
        app, token = create_app(models, self.video_folder), secrets.token_urlsafe(24)
        self.url = f"http://{ADDRESS}:{port}/?token={token}"
        # An access log would hold the token and the photos' names.
        config = uvicorn.Config(
            Guard(app, port, token),
            log_config=None,
            log_level="critical",
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until Ctrl+C or `stop`."""
        with self._scratch:
            self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True
