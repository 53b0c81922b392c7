"""What the page asks of a model: its guesses, the scene's masks, and a verdict on them."""

from geotell.audit.guesses import Guess
from geotell.defences.scene.finding import find_scene_regions
from geotell.defences.scene.goal import BEYOND_KM, BUDGET
from geotell.geo.point import Point, distance_km
from geotell.media.capacity import room_for
from geotell.media.photo.decode import open_upright
from geotell.protect.models import DEFAULT_CHECKER, DEFAULT_GUIDE
from geotell.protect.options import ProtectOptions
from geotell.protect.photo import protect_photo
from geotell.protect.verdict import Verdict
from geotell.support.progress import Progress
from geotell.web.bodies import GuessRequest, PositionRequest, SceneRequest
from geotell.web.jobs import Json
from geotell.web.models import Models
from geotell.web.open_files import OpenPhoto, point_json, region_json
from geotell.web.positions import read_typed_position


def read_position(wanted: PositionRequest, progress: Progress) -> Json:
    typed = read_typed_position(wanted.at)
    return {"lat": typed.point.lat, "lon": typed.point.lon, "words": typed.words}


def ask_model(
    photo: OpenPhoto, copy: bytes, wanted: GuessRequest, models: Models, progress: Progress
) -> Json:
    truth = _truth(photo, wanted)
    before, after = models.ask(wanted.model, [photo.data, copy], truth, progress, wanted.agreed_to)
    return {"before": _guess_json(before), "after": _guess_json(after)}


def find_scene(photo: OpenPhoto, wanted: SceneRequest, models: Models, progress: Progress) -> Json:
    """The masks that the scene level would add, for the user to edit."""
    progress(f"Showing it to {DEFAULT_GUIDE}", 0, None)
    guide, given = models.use(DEFAULT_GUIDE, progress), [mask.region() for mask in wanted.masks]
    with room_for(photo.data):
        image, truth = open_upright(photo.data), _truth(photo, wanted)
        scene = find_scene_regions(
            image, truth, already=given, style=wanted.style, guide=guide, progress=progress
        )
    added, verdict = [region for region in scene.regions if region not in given], None
    if wanted.check:
        copy = protect_photo(
            photo.data, ProtectOptions(style=wanted.style), regions=given + added
        ).copy
        verdict = judge(photo, copy.data, wanted, models, progress)
    return {"masks": [region_json(region) for region in added], "verdict": verdict}


def judge(
    photo: OpenPhoto, copy: bytes, wanted: PositionRequest, models: Models, progress: Progress
) -> Json:
    """The guide is asked again too, since the user may have changed the masks that it chose."""
    truth = _truth(photo, wanted)
    guide_km = _km_after(*models.ask(DEFAULT_GUIDE, [photo.data, copy], truth, progress))
    before, after = models.ask(DEFAULT_CHECKER, [photo.data, copy], truth, progress)
    return Verdict(
        guided_by=DEFAULT_GUIDE,
        checked_by=DEFAULT_CHECKER,
        beyond_km=BEYOND_KM,
        budget=BUDGET,
        guide_put_off=guide_km is None or guide_km > BEYOND_KM,
        km_before=before.km,
        km_after=_km_after(before, after),
        truth_known=truth is not None,
        independent=True,
    ).to_json()


def _km_after(before: Guess, after: Guess) -> float | None:
    """From the truth or, without one, from the guess for the original."""
    if after.km is None and before.point and after.point:
        return distance_km(before.point, after.point)
    return after.km


def _truth(photo: OpenPhoto, wanted: PositionRequest) -> Point | None:
    return read_typed_position(wanted.at).point if wanted.at.strip() else photo.audit.truth


def _guess_json(guess: Guess) -> Json:
    """Where the truth is unknown, a guess's point is only the centre of its city."""
    return guess.to_json() | {"words": guess.in_words(), "mapped": point_json(guess.point)}
