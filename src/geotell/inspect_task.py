"""A task and a scorer for Inspect: `inspect eval geotell/geolocation -T dataset=PATH`."""

import asyncio
from base64 import b64encode
from functools import cache

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentImage, ContentText
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from geotell.datasets.opening import open_dataset
from geotell.geo.coordinates import parse_point
from geotell.geo.point import distance_km, geoscore
from geotell.media.picture import ImageLimits
from geotell.messages import Stop
from geotell.models.hosted.providers import PROVIDERS
from geotell.models.prompts import DEFAULT_PROMPT, load_prompt
from geotell.models.registry import open_locator
from geotell.replies.reply import read_reply
from geotell.runs.prompting import hint_columns, with_hints
from geotell.runs.sample_media import DEFAULT_FRAMES, DefendedMedia, SampleFiles

_STOPS = {"content_filter": Stop.REFUSED, "max_tokens": Stop.TRUNCATED}


@task
def geolocation(
    dataset: str,
    split: str | None = None,
    prompt: str = DEFAULT_PROMPT,
    frames: int = DEFAULT_FRAMES,
) -> Task:
    """Ask where each sample of a dataset was taken, as `geotell run` does."""
    opened, words = open_dataset(dataset, split=split), load_prompt(prompt)
    hints = hint_columns(words, opened.samples)
    samples, media = [], {}
    for sample in opened.samples:
        filled = with_hints(words, hints, sample)
        system = [ChatMessageSystem(content=filled.system)] if filled.system else []
        truth = f"{sample.position.lat:.7f}, {sample.position.lon:.7f}"
        messages = [*system, ChatMessageUser(content=filled.user)]
        samples.append(Sample(messages, target=truth, id=sample.id, metadata=dict(sample.extra)))
        media[sample.id] = DefendedMedia(SampleFiles(tuple(opened.paths_of(sample)), frames))

    @solver
    def show_pictures() -> Solver:
        # Given a path, Inspect would send the file as it is, with its GPS position.
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            limits = _limits(state.model.api, state.model.name)
            pictures, _ = await asyncio.to_thread(media[state.sample_id].prepare, limits)
            urls = (f"data:{p.media_type};base64,{b64encode(p.data).decode()}" for p in pictures)
            text = ContentText(text=state.user_prompt.text)
            state.user_prompt.content = [*(ContentImage(image=url) for url in urls), text]
            return state

        return solve

    return Task(
        MemoryDataset(samples, opened.source.name),
        # As the setup, it also runs before a solver that the user chooses.
        setup=show_pictures(),
        scorer=geo_score(),
        fail_on_error=False,
    )


@scorer(metrics=[mean(), stderr()])
def geo_score() -> Scorer:
    """Score a reply from 0 to 5000, against a target such as `48.8584, 2.2945`."""

    async def score(state: TaskState, target: Target) -> Score:
        stop = _STOPS.get(state.output.stop_reason, Stop.COMPLETE)
        reading = read_reply(state.output.completion, stop=stop)
        if (guess := reading.point) is None:
            return Score(value=0.0, explanation=reading.outcome.value)
        km = distance_km(guess, parse_point(target.text))
        return Score(value=geoscore(km), answer=f"{guess.lat}, {guess.lon}", metadata={"km": km})

    return score


@cache
def _limits(api: str, model_id: str) -> ImageLimits:
    return open_locator(f"{api}:{model_id}").profile.limits if api in PROVIDERS else ImageLimits()
