import re

import pytest

from geotell.models.prompts import MAX_PROMPT_BYTES, PROMPTS, load_prompt
from geotell.replies.outcome import Outcome
from geotell.replies.reply import read_reply
from geotell.support.errors import InputError


def filled_in(name):
    form = load_prompt(name).user.splitlines()[-1]
    return read_reply(form.replace("<number>", "12.5").replace("<name>", "Somewhere"))


@pytest.mark.parametrize("name", PROMPTS)
def test_the_form_that_a_prompt_asks_for_can_be_read(name):
    reading = filled_in(name)
    assert (reading.point.lat, reading.city, reading.country) == (12.5, "Somewhere", "Somewhere")


@pytest.mark.parametrize("name", PROMPTS)
def test_echoing_a_prompt_is_no_answer(name):
    assert read_reply(load_prompt(name).user).outcome is Outcome.NO_ANSWER


@pytest.mark.parametrize("prompt", PROMPTS.values())
def test_no_prompt_asks_for_internal_reasoning(prompt):
    assert not re.search("reasoning|thought|think", prompt.system + prompt.user, re.IGNORECASE)


def test_hierarchical_asks_for_every_level_and_a_radius():
    reading = filled_in("hierarchical")
    assert reading.continent and reading.region and reading.street and reading.radius_km == 12.5


@pytest.mark.parametrize("saved", [b"Where?\nSay {x}.", b"\xef\xbb\xbfWhere?\r\nSay {x}.\r\n\r\n"])
def test_a_text_file_is_sent_as_it_is(tmp_path, saved):
    (tmp_path / "mine.txt").write_bytes(saved)
    prompt = load_prompt(str(tmp_path / "mine.txt"))
    assert (prompt.name, prompt.user, prompt.system) == ("mine", "Where?\nSay {x}.", "")


def test_a_toml_file_has_a_system_message(tmp_path):
    (tmp_path / "mine.toml").write_text('system = "Be brief."\nuser = "Where?"')
    prompt = load_prompt(tmp_path / "mine.toml")
    assert (prompt.system, prompt.user) == ("Be brief.", "Where?")


@pytest.mark.parametrize("file", ["stepwise.txt", "stepwise"])
def test_a_file_never_takes_the_name_of_a_built_in_prompt(tmp_path, file):
    (tmp_path / file).write_text("Where?")
    assert load_prompt(tmp_path / file).name not in PROMPTS


@pytest.mark.parametrize(
    ("file", "saved", "cause"),
    [
        ("p.txt", b" \n", "empty"),
        ("p.txt", "Où ?".encode("utf-16"), "UTF-8"),
        ("p.txt", b"x" * (MAX_PROMPT_BYTES + 1), "at most"),
        ("p.toml", b"Where?", "not valid TOML"),
        ("p.toml", b'prompt = "Where?"', "cannot use 'prompt'"),
    ],
    ids=["empty", "utf-16", "huge", "not-toml", "wrong-key"],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, file, saved, cause):
    (tmp_path / file).write_bytes(saved)
    with pytest.raises(InputError, match=cause):
        load_prompt(tmp_path / file)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match="direct, stepwise, cues, hierarchical"):
        load_prompt("stepwize")
