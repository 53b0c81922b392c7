"""Zero-shot location with a CLIP-like model: `local` and `clip:REPO`."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import ceil, isclose
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from geotell.media.photo.decode import image_of
from geotell.media.picture import Picture
from geotell.messages import Question, Reply
from geotell.models.local.atlas import Atlas, describe_places, open_places, read_places
from geotell.models.local.pretrained import default_batch_size, once, require_local_extra
from geotell.models.local.trained import check_base_weights, read_record
from geotell.models.locator import Fault, Profile, reply_naming
from geotell.support.errors import InputError
from geotell.support.files import expand_home
from geotell.support.progress import Progress, silent

if TYPE_CHECKING:
    from geotell.models.local.encoder import Encoder, Vectors

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

HEAD_FILE = "head.npz"
_METHOD_VERSION = 2
"""Goes up when the same places and weights would give another answer."""
_SHARPNESS = 1.5
"""The model's own scale leaves `local` too unsure, as measured on street views."""
_SPHERE_ASPECT = 2.0
_VIEWS_ROUND_A_SPHERE = 4
_MOST_VIEWS = 12
_OVERSAMPLING = 3
"""Decoding a JPEG at just the model's size moves an embedding far more than bfloat16 does."""


class ContrastiveLocator:
    """A locator that answers with the city of best expected GeoScore. It is thread-safe.

    Given a folder from `train head`, it uses that head's place vectors on the head's base model.
    """

    batch_size = staticmethod(default_batch_size)

    def __init__(self, repo: str, name: str | None = None, progress: Progress = silent) -> None:
        name = name or f"clip:{repo}"
        require_local_extra(name)
        self.training = read_record(repo)
        self.repo, self._progress = self.training.base if self.training else repo, progress
        self._head = expand_home(repo).resolve() / HEAD_FILE if self.training else None
        identity: dict[str, Any] = {"repo": self.repo, "method": _METHOD_VERSION}
        if self._head is None:
            identity |= describe_places() | ({"sharpness": _SHARPNESS} if name == "local" else {})
        elif self._head.is_file():
            identity["head"] = hashlib.sha256(self._head.read_bytes()).hexdigest()[:16]
        else:
            raise InputError(f"{repo} holds no head. An adapter is named as hf:{repo}.")
        self.profile = Profile(name, identity, reads_prompt=False)

    def __getstate__(self) -> dict[str, Any]:
        # A progress display stays in its own process.
        return vars(self) | {"_progress": silent}

    def load(self) -> tuple["Encoder", Atlas]:
        """Load the model and its places, which all locators of this repo in a process share."""
        from geotell.models.local.encoder import Encoder

        encoder, identity = once(Encoder, self.repo), self.profile.identity
        scale = encoder.scale * identity.get("sharpness", 1)
        given = encoder, scale, self._head, self._progress
        return encoder, once(_load_atlas, self.repo, *given, variant=(scale, identity.get("head")))

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return self.prepare(questions)()

    def prepare(self, questions: Sequence[Question]) -> Callable[[], list[Reply]]:
        """Decode and resize the pictures, and return the call that runs the model on them."""
        if not all(question.pictures for question in questions):
            raise Fault(f"{self.profile.name} answers only questions about a picture.")
        _, atlas = self.load()
        embed = self.prepare_embedding([question.pictures for question in questions])
        return lambda: [_reply(atlas, views) for views in embed()]

    def prepare_embedding(
        self, samples: Sequence[Sequence[Picture]]
    ) -> Callable[[], list["Vectors"]]:
        """Like `prepare`, but the call returns the embeddings of each sample's views."""
        encoder, _ = self.load()

        def views_for(picture: Picture) -> list[Image.Image]:
            size = picture.width, picture.height
            image = image_of(picture, at_least=short_side_needed(*size, encoder.side))
            return views_of(image, encoder.side, size)

        with ThreadPoolExecutor() as pool:
            views = list(pool.map(lambda own: [v for p in own for v in views_for(p)], samples))
        inputs = encoder.inputs_for([view for own in views for view in own])
        ends = np.cumsum([len(own) for own in views])
        return lambda: np.split(encoder.embed_inputs(inputs), ends[:-1])


def view_boxes(width: int, height: int) -> list[Box]:
    """Choose the views: a photo whole and its central square, or a panorama square by square."""
    if isclose(width / height, _SPHERE_ASPECT, rel_tol=0.005):
        # A 360° photo: above and below the horizon lie stretched sky and the camera's own mount.
        step = width / _VIEWS_ROUND_A_SPHERE
        return [
            (turn * step, height / 4, (turn + 1) * step, height * 3 / 4)
            for turn in range(_VIEWS_ROUND_A_SPHERE)
        ]
    long, short = max(width, height), min(width, height)
    if long == short:
        spans = [(0.0, float(long))]
    elif long / short < _SPHERE_ASPECT:
        spans = [(0, long), ((long - short) / 2, (long + short) / 2)]
    else:
        count = min(ceil(long / short), _MOST_VIEWS)
        span = max(short, long / count)
        starts = [index * (long - span) / (count - 1) for index in range(count)]
        spans = [(start, min(start + span, long)) for start in starts]
    if width >= height:
        return [(start, 0, end, height) for start, end in spans]
    return [(0, start, width, end) for start, end in spans]


def short_side_needed(width: int, height: int, side: int) -> int:
    """Return the least short side to decode a photo at, for views that are `side` pixels across."""
    smallest = min(min(x1 - x0, y1 - y0) for x0, y0, x1, y1 in view_boxes(width, height))
    return ceil(_OVERSAMPLING * side * min(width, height) / smallest)


def views_of(image: Image.Image, side: int, full_size: tuple[int, int]) -> list[Image.Image]:
    """Cut the views of a photo of `full_size` from `image`, which may be a smaller copy."""
    boxes = np.divide(view_boxes(*full_size), full_size * 2) * (image.size * 2)
    return [image.resize((side, side), Image.Resampling.BICUBIC, tuple(box)) for box in boxes]


def _reply(atlas: Atlas, views: "Vectors") -> Reply:
    belief = atlas.belief(views)
    reply = reply_naming(guess := atlas.best_guess(belief))
    answer = json.loads(reply.text) | {"confidence": round(atlas.confidence(belief, guess), 4)}
    return replace(reply, text=json.dumps(answer, ensure_ascii=False))


def _load_atlas(
    repo: str, encoder: "Encoder", scale: float, head: Path | None, progress: Progress
) -> Atlas:
    if head is None:
        return Atlas(*open_places(repo, encoder, progress), scale)
    check_base_weights(head.parent)
    if (found := read_places(head)) is None:
        raise InputError(f"{head} is damaged. Train the head again.")
    return Atlas(*found, scale)
