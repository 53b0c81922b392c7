"""Zero-shot location with a CLIP-like model: `local` and `clip:REPO`."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotell.media.photo.decode import image_of
from geotell.media.picture import Picture
from geotell.messages import Question, Reply
from geotell.models.local.atlas import Atlas, describe_recipe, open_atlas, read_places
from geotell.models.local.pretrained import once, require_local_extra
from geotell.models.local.trained import TrainingRecord, check_base_weights
from geotell.models.local.views import short_side_needed, views_of
from geotell.models.locator import Fault, Profile, reply_naming
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

if TYPE_CHECKING:
    from geotell.models.local.encoder import Encoder, Vectors

HEAD_FILE = "head.npz"
_METHOD_VERSION = 2
"""Goes up when the same places and weights would give another answer."""
_SHARPNESS = {"google/siglip2-base-patch16-224": 1.5}
"""For a model whose own scale leaves it too unsure, as measured on street views."""


class ContrastiveLocator:
    """Answers with the city of best expected GeoScore. It is thread-safe."""

    training: TrainingRecord | None = None

    def __init__(self, repo: str, name: str | None = None, progress: Progress = silent) -> None:
        name = name or f"clip:{repo}"
        require_local_extra(name)
        self.repo = repo
        sharpness = (
            {"sharpness": _SHARPNESS[repo]} if name == "local" and repo in _SHARPNESS else {}
        )
        self._sharpness = sharpness.get("sharpness", 1.0)
        self.profile = Profile(
            name,
            identity={"repo": repo, "method": _METHOD_VERSION, **describe_recipe(), **sharpness},
            reads_prompt=False,
        )
        self._progress = progress

    def __reduce__(self) -> tuple[Any, ...]:
        # A progress display stays in its own process.
        return ContrastiveLocator, (self.repo, self.profile.name)

    def load(self) -> tuple["Encoder", Atlas]:
        """The model and its places, which all locators of this repo in a process share."""
        encoder = once(_load_encoder, self.repo)
        return encoder, once(_load_atlas, self.repo, encoder, self._progress).sharpened(
            self._sharpness
        )

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        encoder, _ = self.load()
        # One photo more than there are cores, so that decoding never leaves the model idle.
        with ThreadPoolExecutor(encoder.threads + 1) as pool:
            return list(pool.map(self._ask, questions))

    def _ask(self, question: Question) -> Reply:
        if not question.pictures:
            raise Fault(f"{self.profile.name} answers only questions about a picture.")
        _, atlas = self.load()
        return reply_naming(atlas.best_guess(atlas.belief(self.embed(question.pictures))))

    def embed(self, pictures: Sequence[Picture]) -> "Vectors":
        """A row for each view of each picture."""
        encoder, _ = self.load()
        views = []
        for picture in pictures:
            size = picture.width, picture.height
            image = image_of(picture, at_least=short_side_needed(*size, encoder.side))
            views += views_of(image, encoder.side, size)
        return encoder.embed_pictures(views)


class HeadLocator(ContrastiveLocator):
    """Has the place vectors that `train head` learned, in place of those made from texts."""

    training: TrainingRecord

    def __init__(self, folder: str, record: TrainingRecord, name: str) -> None:
        super().__init__(record.base, name)
        self.training = record
        self._file = Path(folder).expanduser().resolve() / HEAD_FILE
        if not self._file.is_file():
            raise InputError(f"{folder} holds no head. An adapter is named as hf:{folder}.")
        self._digest = hashlib.sha256(self._file.read_bytes()).hexdigest()[:16]
        identity = {"repo": record.base, "method": _METHOD_VERSION, "head": self._digest}
        self.profile = replace(self.profile, identity=identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return HeadLocator, (str(self._file.parent), self.training, self.profile.name)

    def load(self) -> tuple["Encoder", Atlas]:
        encoder = once(_load_encoder, self.repo)
        return encoder, once(_load_head, self._digest, self._file, encoder.scale)


def _load_encoder(repo: str) -> "Encoder":
    from geotell.models.local.encoder import Encoder

    return Encoder(repo)


def _load_atlas(repo: str, encoder: "Encoder", progress: Progress) -> Atlas:
    return open_atlas(encoder, progress)


def _load_head(digest: str, file: Path, scale: float) -> Atlas:
    check_base_weights(file.parent)
    if (found := read_places(file)) is None:
        raise InputError(f"{file} is damaged. Train the head again.")
    return Atlas(*found, scale)
