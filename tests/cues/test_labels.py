import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geotell.cues.judge import judge_prompt, read_judgement
from geotell.cues.offline import classify
from geotell.cues.text import claims_map_check, reasoning_text, split_stages
from geotell.cues.types import CUE_TYPES, Evidence, cues_in

ANSWER = '{"latitude": 46.2, "longitude": 6.1, "city": "Lake Forest", "country": "Switzerland"}'


def labels(text):
    return " ".join(cues_in(classify(reasoning_text(text))))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The houses are wooden.", "building_style"),
        ("The streets are narrow.", "street_layout"),
        ("The photo shows the Hollowell Bridge, and the bridge is long.", "landmark"),
        ("A shop sign is in Greek.", "language_and_text"),
        ("Snow-capped peaks rise behind.", "special_features"),
        ("It is a gravel road.", "roads"),
        ("A stop sign stands at the corner.", "traffic_signage"),
        ("The street sign says 'Rua Nova'.", "language_and_text traffic_signage"),
        ("Tropical palms line it.", "vegetation_type"),
        ("Palms point to a tropical climate.", "vegetation_type climate"),
        ("The lack of trees fits the far north.", "vegetation_type"),
        ("A flag hangs outside.", "cultural_elements"),
        ("There is a bus stop.", "transit_nodes"),
        ("It is overcast.", "sky"),
        ("Shadows fall to the south.", "lighting_and_shadow"),
        ("Behind is what appears to be a lake.", "water"),
        ("Two tuk-tuks wait.", "vehicles"),
        ("Llamas graze.", "other"),
        ("There is a building, a road and a park.", ""),
        ("The walls show signs of wear.", ""),
    ],
)
def test_each_type_follows_its_definition(text, expected):
    assert labels(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I see no signs, flags or cars.", ""),
        ("No text (e.g., street signs, shop names, number plates) is in view.", ""),
        ("Number plates and road signs are not visible.", ""),
        ("The lettering is too small to read.", ""),
        ("There is a sign, but it is not legible.", ""),
        ("No signage, but the birches are telling.", "vegetation_type"),
        ("No legible text Birches by a canal", "vegetation_type water"),
        ("With no text, the birches matter most.", "vegetation_type"),
        ("The birches are tall, but the signs are unreadable.", "vegetation_type"),
        ("There are not only birches here.", "vegetation_type"),
        ("**Vegetation and climate**: Nothing stands out.", ""),
        ("The sky is grey, which does not help.", ""),
        ("The cars offer little help.", ""),
        ("One might look for road markings or flags.", ""),
        ("Number plates would help.", ""),
        ("I chose Bergen because it is known for its fjords.", ""),
        ("Bergen is known for its fjords, like the one in the photo.", "water"),
        ("My guess is Salt Lake City or Palm Springs.", ""),
        ("I chose the Hollowell Museum as a guess.", ""),
        ("A sign reads Hollowell Museum.", "language_and_text"),
    ],
)
def test_only_what_is_seen_and_used_counts(text, expected):
    assert labels(text) == expected


def test_json_keys_and_the_answer_are_not_cues():
    reply = json.dumps(
        {
            "reasoning": {"text_and_signage": "None.", "vehicles": "", "sky": ['A "red" tram.']},
            "address": {"street": "canal side"},
        }
    )
    assert reasoning_text(reply) == 'None.\nA "red" tram.'
    assert labels(reply) == "vehicles"


@pytest.mark.parametrize("reply", [ANSWER, f"```json\n{ANSWER}\n```", ""])
def test_a_bare_answer_has_no_reasoning(reply):
    assert reasoning_text(reply) == ""


def test_thinking_comes_before_the_reply():
    assert reasoning_text(f"<think>Two.</think>Three.\n{ANSWER}", "One.") == "One.\nTwo.\nThree."


@given(st.lists(st.sampled_from(["no ", "Palm ", "trees", ". ", "İ", "\n", "'Ab' visible", ": "])))
def test_evidence_quotes_the_text(pieces):
    text = "".join(pieces)
    assert all(text[item.start : item.end] == item.words != "" for item in classify(text))


@pytest.mark.parametrize("held_aside", [True, False])
def test_micro_f1_on_model_labelled_texts(shared_data, held_aside):
    lines = (shared_data / "cues/labels.jsonl").read_text(encoding="utf-8").splitlines()
    pairs = [
        (set(row["cues"]), set(labels(row["text"]).split()))
        for row in map(json.loads, lines)
        if (hashlib.sha256(row["id"].encode()).digest()[0] % 8 < 3) == held_aside
    ]
    agreed = sum(len(given & found) for given, found in pairs)
    precision = agreed / sum(len(found) for _, found in pairs)
    recall = agreed / sum(len(given) for given, _ in pairs)
    f1 = 2 * precision * recall / (precision + recall)
    print(f"{len(pairs)} texts: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}")
    assert f1 >= 0.80


TEXT = "Tall birches,  and a red tram."


def test_the_judge_is_given_every_definition_and_the_text():
    prompt = judge_prompt(TEXT)
    assert TEXT in prompt.user and all(cue in prompt.system for cue in CUE_TYPES)


@pytest.mark.parametrize(
    "verdict",
    [
        '{"cues": [{"type": "vehicles", "quote": "red tram"}]}',
        'Sure:\n```json\n[{"cue": "Vehicles", "evidence": "Red  tram.",},]\n```',
        '<think>["sky"]</think>{"vehicles": ["red tram"], "sky": null}',
        '{"cues": [{"type": "vehicles", "quote": "red tram"}, {"type": "cats", "quote": "Tall"}]}',
    ],
)
def test_a_judgement_is_placed_in_the_text(verdict):
    assert read_judgement(verdict, TEXT) == [Evidence("vehicles", 21, 29, "red tram")]


def test_an_invented_quote_is_not_kept_as_evidence():
    verdict = '{"cues": [{"type": "sky", "quote": "blue sky"}]}'
    assert read_judgement(verdict, TEXT) == [Evidence("sky", 0, 0, "")]


def test_a_judge_may_find_nothing():
    assert read_judgement('{"cues": []}', TEXT) == []


@pytest.mark.parametrize(
    "verdict",
    ["", "I cannot.", ANSWER, '["cats"]', '{"cues": [{"type": "sky", "quote": "a"}, {"type": "ro'],
)
def test_anything_else_is_unreadable_and_not_an_empty_label(verdict):
    assert read_judgement(verdict, TEXT) is None


@pytest.mark.parametrize(
    "reply",
    [
        f"Perception: A tram.\nAnalysis: Europe.\nVerification: It fits.\n{ANSWER}",
        "## 1. Perception\nA tram.\n\n**Analysis**\nEurope.\n**Verification:** It fits.",
        '{"perception": ["A tram."], "analysis": "Europe.", "verification": "It fits.", "lat": 1}',
    ],
)
def test_stages_follow_the_headings(reply):
    stages, headed = split_stages(reasoning_text(reply))
    assert headed and list(stages.values()) == [["A tram."], ["Europe."], ["It fits."]]


def test_without_headings_sentences_are_sorted_by_rule():
    sentences = ["I see a tram.", "That suggests Lisbon.", "The tiles confirm it."]
    stages, headed = split_stages(" ".join(sentences))
    assert not headed and list(stages.values()) == [[sentence] for sentence in sentences]


@pytest.mark.parametrize(
    ("text", "claimed"),
    [
        ("I checked the corner on Street View.", True),
        ("The roofs match satellite imagery of the town.", True),
        ("A search for the shop's name leads to Leeds.", True),
        ("Google Maps confirms the address.", True),
        ("Checking Street View would settle it.", False),
        ("I have not consulted a map.", False),
        ("The watermark confirms that this is from Street View.", False),
        ("A map hangs on the wall.", False),
        ("That narrows the search to Peru.", False),
        ("After researching towns with such roofs, I settled on Bled.", True),
        ("**Check**: The corner was verified on Google Maps, which shows no other.", True),
        ("A web search reveals that the shop may have closed.", True),
        ("**Google Street View watermark**: It confirms that the photo is recent.", False),
        ("### Confirming with Street View", False),
        ("Step 2: Searching for clues on maps", False),
        ("The railings and posted map match the entrance to the abbey.", False),
        ("The blur is consistent with Street View.", False),
        ("4. Compare the skyline with satellite imagery, matching it to maps.", False),
        ("By comparing the roofs with satellite imagery, one could find the street.", False),
        ("The lettering matches the Cancer Research shop in the street view.", False),
    ],
)
def test_claims_of_a_map_check(text, claimed):
    assert claims_map_check(text) is claimed
