import pytest

from geotell.models.hosted.providers import PROVIDERS
from tests.support.hosted import KEY
from tests.support.model_servers import ModelServer


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch):
    monkeypatch.delenv("GEOTELL_CATALOGUE", raising=False)
    for provider in PROVIDERS.values():
        monkeypatch.delenv(provider.base_url_variable, raising=False)
        monkeypatch.setenv(provider.key_variables[0], KEY)


@pytest.fixture
def server():
    with ModelServer(key=KEY) as running:
        yield running
