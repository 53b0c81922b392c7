from contextlib import ExitStack

import pytest

from tests.support import imagery_servers as servers


@pytest.fixture
def serve(monkeypatch):
    """Starts a stand-in for a source. Sources that are not started point at it too."""
    monkeypatch.setattr("geotell.datasets.imagery.client.RETRY_SECONDS", (0.001, 0.001))
    monkeypatch.setenv("MAPILLARY_ACCESS_TOKEN", servers.TOKEN)
    monkeypatch.setenv("GOOGLE_MAPS_API_KEY", servers.KEY)
    monkeypatch.setenv("GOOGLE_MAPS_SIGNING_SECRET", servers.SECRET)
    with ExitStack() as stack:

        def start(source, shots=()):
            service = stack.enter_context(getattr(servers, source.title())(shots))
            for name in ("PANORAMAX", "MAPILLARY", "GOOGLE_MAPS"):
                monkeypatch.setenv(f"{name}_BASE_URL", service.url)
            return service

        yield start
