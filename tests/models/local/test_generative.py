import pytest
from PIL import Image

from geotell.media.prepare import prepare
from geotell.messages import Prompt, Question, Stop
from geotell.models.locator import ModelChoice
from geotell.models.registry import open_locator
from geotell.support.errors import InputError

SMOLVLM = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"


def reply_of(words, picture=None, seed=0, **options):
    locator = open_locator(ModelChoice(SMOLVLM, options=options))
    return locator.ask_many([Question(Prompt("test", words), picture, seed=seed)])[0]


@pytest.mark.slow
def test_the_model_sees_the_picture():
    red = prepare(Image.new("RGB", (64, 64), "red"))
    reply = reply_of("What colour is this? Answer in one word.", red, max_tokens=12)
    assert "red" in reply.text.lower()
    assert reply.stop is Stop.COMPLETE
    assert reply.input_tokens > 64 > reply.output_tokens


@pytest.mark.slow
def test_a_sampled_reply_follows_its_seed_and_is_cut_at_the_limit():
    first, again, other = (
        reply_of("Tell a long story.", seed=seed, temperature=3, max_tokens=4) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert (first.stop, first.output_tokens) == (Stop.TRUNCATED, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 3}, "top_k"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": True}, "max_tokens"),
        ({"temperature": "warm"}, "temperature"),
        ({"split_image": "yes"}, "split_image"),
        ({"box_format": "xywh"}, "box_format"),
    ],
)
def test_a_bad_option_is_refused_before_the_model_loads(options, message):
    with pytest.raises(InputError, match=message):
        open_locator(ModelChoice("hf:a/b", options=options))


@pytest.mark.slow
def test_a_contrastive_model_is_sent_to_its_own_prefix(tmp_path):
    from tests.support.tiny_models import save_clip

    with pytest.raises(InputError, match="Name it as clip:"):
        open_locator(f"hf:{save_clip(tmp_path)}").ask_many([Question(Prompt("test", "Hello"))])
