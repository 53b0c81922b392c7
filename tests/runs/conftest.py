import json

import pytest

from geotell.models import rate_limiter
from tests.support.hosted import write_dataset


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(rate_limiter, "FIRST_WAIT_SECONDS", 0.002)


@pytest.fixture
def manifest(tmp_path):
    return write_dataset(tmp_path / "photos", 6)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def ask(geotell, manifest, out):
    """Runs the six photos against a loopback server."""

    def call(server, *more, dataset=manifest):
        model = ("-m", "openai-compatible:m", "--base-url", server.base_url)
        return geotell("run", dataset, *model, "--out", out, *more)

    return call


@pytest.fixture
def exported(geotell, out, tmp_path):
    def rows(run=out):
        assert geotell("export", run, "--out", tmp_path / "rows.jsonl").status == 0
        return [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]

    return rows
