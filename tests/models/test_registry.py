import pytest

from geotell.models.locator import ModelChoice
from geotell.models.registry import LARGE_LOCAL_REPO, open_locator, with_base_url
from geotell.support.errors import InputError

URL = "http://127.0.0.1:9/v1"


def given_the_address(*models, catalogue=None):
    chosen = with_base_url(models, URL, catalogue)
    return [model.name for model in chosen if getattr(model, "base_url", None) == URL]


def test_one_provider_takes_the_base_url():
    assert given_the_address("openai:a", "local", "openai:b") == ["openai:a", "openai:b"]


def test_among_several_providers_it_is_the_self_hosted_ones(caplog):
    models = "openai:a", "openai-compatible:b", "ollama:c"
    assert given_the_address(*models) == ["openai-compatible:b"]
    assert "not used for openai:a, ollama:c" in caplog.text


@pytest.mark.parametrize("other", ["anthropic:b", ModelChoice("openai:b", api_key_env="OTHER")])
def test_two_keys_never_share_it(other):
    with pytest.raises(InputError, match="OPENAI_BASE_URL"):
        given_the_address("openai:a", other)


def test_a_key_that_the_catalogue_sends_elsewhere_stays_there(write):
    entry = 'base_url = "http://127.0.0.1:8/v1"\napi_key_env = "OTHER"'
    catalogue = write("own.toml", f'[models."openai-compatible:a"]\n{entry}')
    models = "openai-compatible:a", "openai-compatible:b"
    assert given_the_address(*models, catalogue=catalogue) == ["openai-compatible:b"]


def test_the_large_local_model_has_a_name():
    profile = open_locator("local:large").profile
    assert (profile.name, profile.identity["repo"]) == ("local:large", LARGE_LOCAL_REPO)
    with pytest.raises(InputError, match="local:large"):
        open_locator("local:big")
