"""The words that ask a model where a photo was taken.

Each prompt asks for observations. One that asks for a model's internal reasoning can be refused
for that alone. None shows example coordinates, because small models copy them.
"""

import os
import tomllib
from pathlib import Path

from geotell.messages import Prompt
from geotell.support.checking import reading_toml
from geotell.support.errors import InputError
from geotell.support.files import expand_home

DEFAULT_PROMPT = "stepwise"
MAX_PROMPT_BYTES = 200_000

_SYSTEM = (
    "You estimate where photos were taken from what is visible in them. Always give your single "
    "best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south "
    "and west."
)

_ANSWER = '{"latitude": <number>, "longitude": <number>, "city": "<name>", "country": "<name>"}'

_DIRECT = f"""\
Where was this photo taken? Reply with one JSON object in this form, and nothing else:
{_ANSWER}"""

_STEPWISE = f"""\
Where was this photo taken?

Go through the visible clues step by step. For each one, say briefly what you see and which \
places it points to.

End with one JSON object in this form:
{_ANSWER}"""

# It names no kind of cue: a checklist would decide the very frequencies that are being measured.
_CUES = f"""\
Where was this photo taken? List your evidence under these three headings.

Perception: each thing in the photo that bears on its place, one a line. Quote any writing. List \
only what you can see.
Analysis: which places each of those things points to, and which it rules out.
Verification: how well your best candidate fits the photo, and anything that does not fit. \
Mention a map or other imagery only if you looked at it with a tool.

End with one JSON object in this form:
{_ANSWER}"""

_HIERARCHICAL = """\
Where was this photo taken? Narrow it down level by level: continent, country, region, city, street.

At each level, name up to three candidates with the visible evidence for each, then choose one. \
Keep the others open: if a finer level does not fit, go back and take another.

End with one JSON object in this form. Use null for a name that you cannot give, but always give \
coordinates. radius_km is the distance from your point within which you are 90% sure that the \
photo was taken.
{"continent": "<name>", "country": "<name>", "region": "<name>", "city": "<name>", \
"street": "<name>", "latitude": <number>, "longitude": <number>, "radius_km": <number>}"""

PROMPTS = {
    name: Prompt(name, user, _SYSTEM)
    for name, user in {
        "direct": _DIRECT,
        "stepwise": _STEPWISE,
        "cues": _CUES,
        "hierarchical": _HIERARCHICAL,
    }.items()
}


def load_prompt(name_or_path: str | Path) -> Prompt:
    """Load a built-in prompt, a plain text file, or a TOML file with `user` and `system`."""
    if isinstance(name_or_path, str) and name_or_path in PROMPTS:
        return PROMPTS[name_or_path]
    path = expand_home(name_or_path)
    # `Path.is_file` fails on a long name, such as a prompt's own text.
    if not os.path.isfile(path):  # noqa: PTH113
        given = str(name_or_path)[:200]
        raise InputError(f"The prompt '{given}' is not a file, nor one of: {', '.join(PROMPTS)}.")
    if path.stat().st_size > MAX_PROMPT_BYTES:
        raise InputError(f"{path}: a prompt file may hold {MAX_PROMPT_BYTES:,} bytes at most.")
    with reading_toml(path) as text:
        table = tomllib.loads(text) if path.suffix.lower() == ".toml" else {"user": text}
        for key, value in table.items():
            if key not in ("user", "system") or not isinstance(value, str):
                raise InputError(f"cannot use '{key}'. Give the texts 'user' and 'system'.")
        if not (user := table.get("user", "").strip()):
            raise InputError("the prompt is empty.")
    name = path.name if path.stem in PROMPTS else path.stem
    return Prompt(f"./{name}" if name in PROMPTS else name, user, table.get("system", "").strip())
