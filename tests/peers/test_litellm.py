"""LiteLLM's proxy reads our requests and writes the replies, translating for a fake behind it."""

import json

import pytest

from geotell.models.hosted.providers import PROVIDERS
from geotell.models.locator import FinalFault, RetryableFault
from tests.support.hosted import ask_once, attempts_of, hosted, jpeg, scan
from tests.support.model_servers import Fail, ModelServer, Say

KEY = "sk-dummy-gateway-key"
# Behind a model is another format than it is asked in, so that nothing passes through unread.
BEHIND = {
    "openai-compatible:vision": "anthropic/claude-sonnet-5-5",
    "dashscope:qwen3.8-max": "hosted_vllm/vision",
    "openai:gpt-6.2-sol": "anthropic/claude-sonnet-5-5",
    "anthropic:claude-sonnet-5-5": "gemini/gemini-3.8-flash",
    # Translating from this format, LiteLLM drops the `inlineData` pictures of Google's own SDK.
    "google:gemini-3.8-flash": "gemini/gemini-3.8-flash",
}
PATHS = {"anthropic": "", "gemini": "/v1beta", "hosted_vllm": "/v1"}
ZOOM = ("zoom", {"left": 0, "top": 0, "right": 0.5, "bottom": 0.5})


@pytest.fixture(scope="module")
def fake():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def gateway(peer, fake):
    models = [
        {
            "model_name": name.partition(":")[2],
            "litellm_params": {
                "model": behind,
                "api_base": fake.url + PATHS[behind.partition("/")[0]],
                "api_key": "dummy",
            },
        }
        for name, behind in BEHIND.items()
    ]
    settings = {
        "model_list": models,
        "general_settings": {"master_key": KEY},
        "litellm_settings": {"telemetry": False, "drop_params": True, "num_retries": 0},
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
    }
    (peer.folder / "litellm.yaml").write_text(json.dumps(settings))
    url = f"http://127.0.0.1:{(port := peer.free_port())}"
    with peer.serving(
        *("litellm/bin/litellm", "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port),
        ready=f"{url}/health/liveliness",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
        LITELLM_LOCAL_BLOG_POSTS="True",
        LITELLM_TELEMETRY="False",
    ):
        yield f"{url}/v1"


@pytest.fixture(autouse=True)
def keys(monkeypatch, fake):
    fake.requests.clear()
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.key_variables[0], KEY)


@pytest.mark.parametrize("name", BEHIND)
def test_several_pictures_and_a_tool_round(name, gateway, fake, geotell, write, tmp_path):
    for number in range(3):
        write(f"{number}.jpg", jpeg(number))
    manifest = write("manifest.csv", "id,file,lat,lon\na,0.jpg|1.jpg|2.jpg,48.8566,2.3522\n")
    fake.script = [Say("", "Too small to read.", tool_calls=(ZOOM,)), Say(reasoning="Zinc roofs.")]
    thinking = write("own.toml", f'models."{name}".options.thinking = "low"')
    model = ("-m", name, "--base-url", gateway, "--tools", "zoom", "--retries", 0)
    finished = geotell("run", manifest, *model, "--catalogue", thinking, "--out", tmp_path / "run")

    assert finished.status == 0, finished.err
    (attempt,) = attempts_of(tmp_path / "run").to_dicts()
    assert (attempt["outcome"], attempt["km"], attempt["tool_calls"]) == ("answered", 0, 1)
    assert (attempt["input_tokens"], attempt["output_tokens"]) == (2000, 400)
    first, second = fake.requests
    assert list(map(scan, first.images)) == [scan(jpeg(number)) for number in range(3)]
    assert "Where was this photo taken?" in first.text and "You estimate" in first.text
    assert second.images[:3] == first.images and len(second.images) == 4
    assert any(thought in second.raw for thought in (b"sealed", b"c2Vh", b"Too small"))
    assert second.wire != "anthropic" or b"sealed" in second.raw


@pytest.mark.parametrize("name", BEHIND)
def test_endings_and_errors_keep_their_meaning(name, gateway, fake):
    locator = hosted(name, fake, base_url=gateway)
    for stop in ("complete", "truncated", "refused"):
        fake.script = Say(stop=stop)
        assert ask_once(locator).stop == stop
    for status, kind in {401: FinalFault, 429: RetryableFault, 503: RetryableFault}.items():
        fake.script = Fail(status)
        assert type(fault := ask_once(locator)) is kind, (status, str(fault))
    unknown = hosted(f"{name.partition(':')[0]}:absent", fake, base_url=gateway)
    assert type(fault := ask_once(unknown)) is FinalFault, str(fault)
