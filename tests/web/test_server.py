"""What the page's server refuses, and what it leaves behind."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from geotell.models.locator import ModelChoice
from geotell.web import files, server
from tests.support import carriers
from tests.support.model_servers import ModelServer
from tests.support.page import wait_until

pytestmark = pytest.mark.usefixtures("stand_ins")

PHOTO = carriers.saved(exif=carriers.gps())
MASKED = {"level": "metadata", "added": [[[0, 0], [40, 0], [40, 40]]]}


def call(url, path, method="GET", body=None, *, token=None, **headers):
    """Sends `path` as it is, which an ordinary client would tidy first."""
    address = urlsplit(url)
    query = address.query if token is None else f"token={token}"
    connection = HTTPConnection(address.netloc)
    body = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, f"{path}{'&' if '?' in path else '?'}{query}", body, headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def outcome(url, path, body):
    return json.loads(call(url, path, "POST", body).body.splitlines()[-1])


def copy_of(url, name=""):
    photo = outcome(url, f"/photos?name={name}", PHOTO)["result"]
    return photo, outcome(url, f"/files/{photo['key']}/copy", MASKED)["result"]


def test_every_route_but_the_pages_code_needs_the_token(serve, tmp_path):
    url = serve()
    for route in server.create_app(None, tmp_path).routes:
        for method in getattr(route, "methods", ()):
            for token in ("", "wrong", "%C3%A9"):
                assert call(url, route.path, method, token=token).status == 403
    assert call(url, "/static/main.js", token="").status == 200
    assert call(url, "/static/../state", token="").status == 404
    assert urlsplit(url).query != urlsplit(serve()).query


def test_other_sites_are_refused_even_with_the_token(serve):
    url = serve()
    port = urlsplit(url).port
    for host in (f"photos.example:{port}", f"127.0.0.1.example:{port}", "127.0.0.1:1", ""):
        assert call(url, "/state", Host=host).status == 403
    for origin in ("http://photos.example", "null", "http://127.0.0.1:1"):
        assert call(url, "/state", Origin=origin).status == 403
    allowed = call(url, "/state", Host=f"localhost:{port}", Origin=f"http://localhost:{port}")
    assert allowed.status == 200 and allowed.getheader("Cache-Control") == "no-store"
    assert allowed.getheader("Access-Control-Allow-Origin") is None


def test_it_listens_on_loopback_and_names_a_taken_port(geotell, monkeypatch):
    create, bound = socket.create_server, []
    with create(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server.socket, "create_server", lambda a: bound.append(a) or create(a))
        done = geotell("ui", "--no-browser", "--port", port)
    assert bound == [("127.0.0.1", port)]
    assert done.status == 2 and f"Port {port} cannot be used" in done.err


def test_no_path_in_a_request_is_read(serve, tmp_path):
    (tmp_path / "own.jpg").write_bytes(PHOTO)
    url = serve()
    for path in ("/static/../server.py", "/static/%2e%2e/server.py", f"/static/{tmp_path}/own.jpg"):
        assert call(url, path).status == 404
    assert call(url, f"/copies?keys={tmp_path}/own.jpg").status == 400
    assert "error" in outcome(url, f"/photos?name={tmp_path}/own.jpg", b"")


def test_uploads_are_limited(serve, monkeypatch):
    url = serve()
    announced = {"Content-Length": str(files.MAX_UPLOAD_BYTES + 1)}
    assert call(url, "/photos", "POST", **announced).status == 413
    monkeypatch.setattr(files, "MAX_HELD_BYTES", len(PHOTO) - 1)
    assert "forget those that are done" in outcome(url, "/photos", PHOTO)["error"]
    monkeypatch.setattr(server, "MAX_UPLOAD_BYTES", 100)
    of_no_stated_length = iter([PHOTO])
    assert call(url, "/photos", "POST", of_no_stated_length).status == 413


def test_stale_keys_and_bad_masks_are_refused(serve):
    url = serve()
    photo, first = copy_of(url)
    path = f"/files/{photo['key']}"
    for polygon in ([[0, 0]], [[0, 0], [1, float("nan")], [1, 1]], [[0, 0], [1, 1e99], [1, 1]]):
        masks = {"added": [polygon]}
        assert call(url, f"{path}/copy", "POST", masks).status == 400
    second = outcome(url, f"{path}/copy", {"level": "metadata"})["result"]
    assert [call(url, f"/copies/{copy['key']}").status for copy in (first, second)] == [400, 200]
    call(url, path, "DELETE")
    assert call(url, f"/copies/{second['key']}").status == 400
    assert call(url, f"{path}/preview").status == 400


def test_the_same_request_gets_the_same_copy(serve):
    url = serve()
    photo, first = copy_of(url)
    path = f"/files/{photo['key']}/copy"
    assert outcome(url, path, MASKED)["result"] == first
    assert outcome(url, path, MASKED | {"style": "fill"})["result"]["key"] != first["key"]


def test_only_a_named_model_is_asked_and_only_with_agreement(serve):
    with ModelServer() as service:
        url = serve(ModelChoice("openai-compatible:far", base_url=service.base_url))
        path = f"/copies/{copy_of(url)[1]['key']}/guesses"
        for question, refusal in (
            ({"model": "openai-compatible:far"}, "you have not agreed"),
            ({"model": "openai-compatible:far", "agreed_to": "photos.example"}, "not agreed"),
            ({"model": "openai-compatible:other", "agreed_to": "127.0.0.1"}, "geotell ui -m"),
        ):
            assert refusal in outcome(url, path, question)["error"]
        assert service.requests == []


@pytest.mark.slow
def test_no_photo_is_on_disk_during_or_after(tmp_path):
    def photos_on_disk():
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        return [path for path in files if b"JFIF" in path.read_bytes()]

    folders = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME", "GEOTELL_CACHE"), str(tmp_path))
    with subprocess.Popen(
        [sys.executable, "-m", "geotell", "ui", "--no-browser"],
        cwd=tmp_path,
        env=os.environ | folders,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A background job inherits an ignored Ctrl+C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            url = process.stdout.readline().strip()
            _, copy = copy_of(url, "my-house.jpg")
            assert b"JFIF" in call(url, f"/copies?keys={copy['key']}").body
            assert photos_on_disk() == []
            # Ctrl+C then comes while the detectors are at work.
            address, large = urlsplit(url), carriers.saved(carriers.quarters((4000, 3000)))
            connection = HTTPConnection(address.netloc)
            connection.request("POST", f"/photos?{address.query}", large)
            assert b"progress" in connection.getresponse().readline()
        finally:
            process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 0 and photos_on_disk() == []
    assert "my-house" not in said and "Traceback" not in said


def test_the_browser_is_opened_through_a_private_file(geotell, monkeypatch):
    opened = Queue()

    def look_and_stop(self):
        address = opened.get(timeout=60)
        launcher = Path(url2pathname(urlsplit(address).path))
        assert "token" not in address and self.url in launcher.read_text()
        assert any(folder.stat().st_mode & 0o077 == 0 for folder in launcher.parents)
        self.stop()
        run(self)

    run = server.PageServer.run
    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr(server.PageServer, "run", look_and_stop)
    assert geotell("ui").status == 0


@pytest.mark.slow
def test_no_upload_outlasts_its_page(tmp_path):
    def start():
        command = [sys.executable, "-m", "geotell", "ui", "--no-browser"]
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        page = stack.enter_context(subprocess.Popen(command, env=environment, stdout=-1, text=True))
        stack.callback(page.kill)
        before, address = uploads(), urlsplit(page.stdout.readline().strip())
        connection = stack.enter_context(closing(HTTPConnection(address.netloc)))
        # It never ends, so its start stays on disk.
        connection.request("POST", f"/videos?{address.query}", b"a", {"Content-Length": "9"})
        wait_until(lambda: uploads() - before)
        return page, uploads() - before

    def uploads():
        return set(tmp_path.rglob("[0-9a-f]" * 16))

    with ExitStack() as stack:
        (live, its_own), (killed, left) = start(), start()
        killed.kill()
        killed.wait()
        assert uploads() == its_own | left
        later, new = start()
        assert uploads() == its_own | new
        for page, number in ((live, signal.SIGTERM), (later, signal.SIGHUP)):
            page.send_signal(number)
            page.wait()
        assert uploads() == set()
