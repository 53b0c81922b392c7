"""Other people's programs, run on loopback from the environments that `make test-peers` makes."""

import os
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest

PEERS = Path(__file__).resolve().parents[2] / ".peers"
STARTING_SECONDS = 300


class Peer:
    """Runs programs with none of the developer's keys, and with a proxy that lets nothing out."""

    def __init__(self, folder, proxy):
        self.folder = folder
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "127.0.0.1,localhost",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def run(self, program, *arguments, **variables):
        done = subprocess.run(
            [PEERS / program, *map(str, arguments)],
            env=self.environment | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def serving(self, program, *arguments, ready, **variables):
        """Yields once the address `ready` answers."""
        log = self.folder / "server.log"
        with log.open("w") as output:
            server = subprocess.Popen(
                [PEERS / program, *map(str, arguments)],
                env=self.environment | variables,
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        try:
            deadline = time.monotonic() + STARTING_SECONDS
            while not _answers(ready):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield
        finally:
            server.kill()
            server.wait()

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]


def _answers(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success
    return False


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    calls_home = []

    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            calls_home.append(self.rfile.readline())

    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield Peer(tmp_path_factory.mktemp("peer"), f"http://127.0.0.1:{proxy.server_address[1]}")
        proxy.shutdown()
    assert not calls_home
