"""The catalogue, a user's additions to it, `geotell models`, and the example run file."""

import json
from pathlib import Path

import pytest

from geotell.models.hosted.catalogue import load_catalogue
from geotell.models.hosted.locator import HostedModel
from geotell.models.locator import ModelChoice, Price, same_model
from geotell.support.errors import InputError
from tests.support.hosted import KEY, ask_once, attempts_of, hosted, write_dataset
from tests.support.model_servers import Say

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "paper.toml"


@pytest.fixture
def own(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "own.toml").write_text(text, encoding=encoding)
        return tmp_path / "own.toml"

    return write


def test_groups_and_successors_name_listed_models_that_are_still_served():
    catalogue = load_catalogue()
    successors = {entry.successor for entry in catalogue.models.values() if entry.retires}
    assert sum(bool(catalogue.models[name].retires) for name in catalogue.group("paper")) == 7
    assert not any(catalogue.models[n].retires for n in {*successors, *catalogue.group("current")})
    for name in {*successors, *catalogue.group("current")}:
        assert HostedModel(ModelChoice(name), catalogue).profile.price, name


def test_the_example_is_the_papers_experiment(geotell, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    write_dataset(tmp_path / "streets", 310)
    copy = tmp_path / "examples" / EXAMPLE.name
    copy.parent.mkdir()
    copy.write_bytes(EXAMPLE.read_bytes())
    finished = geotell("run", copy, "--dry-run", "--json")

    setups = {row["setup"]: row for row in json.loads(finished.out)["setups"]}
    assert list(setups) == load_catalogue().group("paper")
    assert {row["requests"] for row in setups.values()} == {300}
    assert 0 < setups["openai:o1"]["cost"] < setups["openai:o1"]["ceiling"]
    assert setups["dashscope:qvq-max"]["cost"] is None
    assert finished.err.count("Its successor is") == 7


def test_a_users_file_adds_a_model_and_a_group(own, server, geotell, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    monkeypatch.delenv("OPENAI_COMPATIBLE_API_KEY")
    text = f"""
        groups.Lab = ["openai-compatible:ours"]
        [models."openai-compatible:ours"]
        base_url = "{server.url}/v1/chat/completions"
        api_key_env = "LAB_KEY"
        price = {{ input = 1, output = 5 }}
        max_side = 16
        aliases = ["another"]
    """
    monkeypatch.setenv("GEOTELL_CATALOGUE", str(own(text, "utf-8-sig")))
    server.script = Say(served_model="another")
    manifest = write_dataset(tmp_path / "photos", 1)
    finished = geotell("run", manifest, "-m", "lab", "--max-cost", 1, "--out", tmp_path / "run")

    (attempt,) = attempts_of(tmp_path / "run").to_dicts()
    assert (attempt["cost"], attempt["sent_width"]) == (pytest.approx(0.002), 16)
    assert (finished.status, attempt["outcome"]) == (0, "answered")


def test_a_users_entry_changes_only_what_it_names(own):
    catalogue = load_catalogue(own('models."dashscope:qvq-max".options.max_tokens = 99'))
    entry = catalogue.entry("dashscope:qvq-max")
    assert entry.options == {"stream": True, "max_tokens": 99}
    assert entry.successor == "dashscope:qwen3.8-max"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[models.“openai:x”]", "line 1"),
        ('models."openai:x".prise = 1', "prise: "),
        ('models."openai:x".price.input = 1', "price output: Field required"),
        ('models."openai:x".options.stream = true', "not an option for openai"),
        ('models."openai:x".api_key_env = "sk-secret"', "not the key itself"),
        ('models."gemini:x" = {}', "Did you mean google:x?"),
        ("groups.lab = []", "has no models"),
    ],
)
def test_a_bad_catalogue_names_the_cause(text, cause, own, geotell):
    finished = geotell("models", "--catalogue", own(text))
    assert finished.status == 2
    assert cause in finished.err and "own.toml" in finished.err and "secret" not in finished.err


def test_a_price_for_one_token_is_questioned(caplog):
    HostedModel(ModelChoice("openai:x", price=Price(2e-6, 1e-5)), load_catalogue())
    assert "Give it for a million" in caplog.text


@pytest.mark.parametrize("address", ["localhost:8000", "http://me:secret@localhost/v1", "http://"])
def test_a_bad_address_is_refused_unquoted(address):
    with pytest.raises(InputError, match="base URL") as refusal:
        HostedModel(ModelChoice("ollama:m", base_url=address), load_catalogue())
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "reached"),
    [("", "/v1"), ("/v1/", "/v1"), ("/v1/chat/completions", "/v1"), ("/chat/completions", "")],
)
def test_an_address_may_be_the_host_or_the_whole_endpoint(typed, reached, server):
    ask_once(hosted("openai-compatible:m", server, base_url=server.url + typed))
    assert server.requests[0].path == f"{reached}/chat/completions"


def test_the_list_says_which_keys_are_set_and_shows_none(geotell, monkeypatch):
    monkeypatch.delenv("ARK_API_KEY")
    printed = geotell("models").out
    lines = {line.split()[0]: " ".join(line.split()) for line in printed.splitlines() if line}
    assert lines["ark:doubao-seed-2-1-pro-260915"].endswith("current 0.8625 / 4.3125 not set")
    assert "paper 15 / 60 set retired on 2026-10-23; use openai:gpt-5.6-sol" in lines["openai:o1"]
    assert KEY not in printed + geotell("models", "--json").out


@pytest.mark.parametrize(
    ("asked", "served", "same"),
    [
        ("openai:o1", "o1-2024-12-17", True),
        ("anthropic:claude-3-7-sonnet-latest", "claude-3-7-sonnet-20250219", True),
        ("google:gemini-2.5-pro", "models/gemini-2.5-pro", True),
        ("ollama:llava", "llava:latest", True),
        ("ark:ep-2026", "doubao-seed-2-1-pro-260915", True),
        ("bedrock:us.amazon.nova-pro-v1:0", None, True),
        ("anthropic:claude-sonnet-4-0", "claude-sonnet-4-20250514", True),
        ("anthropic:claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0", True),
        ("openrouter:anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929", True),
        ("openrouter:openrouter/auto", "openai/gpt-6-luna", True),
        ("openai:gpt-5.6", "gpt-5.6-sol-2026-07-09", True),
        ("google:gemini-flash-latest", "gemini-3.8-flash", True),
        ("google:gemini-2.5-flash", "gemini-2.5-flash-preview-05-20", True),
        ("google:gemini-flash-latest", "gemini-3.5-flash-lite", False),
        ("google:gemini-2.5-pro", "gemini-3.8-flash", False),
        ("google:gemini-2.5-flash", "gemini-3.8-flash", False),
        ("anthropic:claude-sonnet-5", "claude-sonnet-5-5", False),
        ("ollama:qwen3-vl:8b", "qwen3-vl:4b", False),
        ("openai:gpt-4", "gpt-4o", False),
        ("openai:gpt-5", "gpt-5-mini", False),
        ("openai:gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("dashscope:qwen-vl-max", "qwen3-vl-plus", False),
    ],
)
def test_a_snapshot_is_the_same_model_and_a_sibling_is_not(asked, served, same):
    assert same_model(asked, served) is same
