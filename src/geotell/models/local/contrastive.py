"""Zero-shot location with a CLIP-like model: `local` and `clip:REPO`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from geotell.media.photo.decode import image_of
from geotell.messages import Question, Reply
from geotell.models.answers import reply_naming
from geotell.models.faults import Fault
from geotell.models.local.atlas import Atlas, describe_recipe, open_atlas
from geotell.models.local.pretrained import once, require_local_extra
from geotell.models.local.views import short_side_needed, views_of
from geotell.models.locator import Profile
from geotell.support.progress import Progress, silent

if TYPE_CHECKING:
    from geotell.models.local.encoder import Encoder

_METHOD_VERSION = 2
"""Goes up when the same places and weights would give another answer."""


class ContrastiveLocator:
    """Answers with the city of best expected GeoScore. It is thread-safe."""

    def __init__(self, repo: str, name: str | None = None, progress: Progress = silent) -> None:
        name = name or f"clip:{repo}"
        require_local_extra(name)
        self.repo = repo
        self.profile = Profile(
            name,
            identity={"repo": repo, "method": _METHOD_VERSION, **describe_recipe()},
            reads_prompt=False,
        )
        self._progress = progress

    def __reduce__(self) -> tuple[Any, ...]:
        # A progress display stays in its own process.
        return ContrastiveLocator, (self.repo, self.profile.name)

    def load(self) -> tuple["Encoder", Atlas]:
        """The model and its places, which all locators of this repo in a process share."""
        return once(_load, self.repo, self._progress)

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        encoder, _ = self.load()
        # One photo more than there are cores, so that decoding never leaves the model idle.
        with ThreadPoolExecutor(encoder.threads + 1) as pool:
            return list(pool.map(self._ask, questions))

    def _ask(self, question: Question) -> Reply:
        if not question.pictures:
            raise Fault(f"{self.profile.name} answers only questions about a picture.")
        encoder, atlas = self.load()
        views = []
        for picture in question.pictures:
            size = picture.width, picture.height
            image = image_of(picture, at_least=short_side_needed(*size, encoder.side))
            views += views_of(image, encoder.side, size)
        return reply_naming(atlas.best_guess(atlas.belief(encoder.embed_pictures(views))))


def _load(repo: str, progress: Progress) -> tuple["Encoder", Atlas]:
    from geotell.models.local.encoder import Encoder

    encoder = Encoder(repo)
    return encoder, open_atlas(encoder, progress)
