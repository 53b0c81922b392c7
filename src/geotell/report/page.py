"""The report: one HTML file with a run's tables, figures and explorer."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from geotell.analysis.places import Unit, own_columns
from geotell.analysis.scores import Scores, score_attempts
from geotell.cues.text import STAGE_NAMES
from geotell.cues.types import CUE_TYPES
from geotell.geo.names import fold
from geotell.geo.point import THRESHOLDS_KM
from geotell.report import accuracy_figures as accuracy
from geotell.report import (
    cue_figures,
    effect_figures,
    example_figures,
    maps,
    pair_tables,
    score_tables,
)
from geotell.report.cards import SharedTexts
from geotell.report.charts import IN_THE_DARK
from geotell.report.cue_section import CueSection, cue_section, cue_tables
from geotell.report.explorer import WORST_MISSES, SampleEntry, choose_entries
from geotell.report.figures import Figure, save_figures
from geotell.report.headline import headline
from geotell.report.options import ReportOptions
from geotell.report.pictures import with_pictures
from geotell.report.score_tables import PAPER, PAPER_TABLE
from geotell.report.tables import TextTable
from geotell.report.templating import write_page
from geotell.runs.scoring import attempts_to_score
from geotell.runs.store.reader import Run
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

log = logging.getLogger(__name__)

_MOST_GROUPS_UNASKED = 12
_MOST_COLUMNS_UNASKED = 6
_MOST_BREAKDOWN_ROWS = 2000


def write_report(
    run_folder: Path | str,
    out: Path | str,
    *,
    figures: Path | str | None = None,
    photos: bool = True,
    by: Sequence[str] = (),
    resample_by: str = Unit.CITY,
    seed: int = 0,
    progress: Progress = silent,
    dataset: Path | str | None = None,
    setups: Sequence[str] = (),
    thresholds: Sequence[float] | str = THRESHOLDS_KM,
    sort: str | None = None,
) -> None:
    """The page opens offline. `figures` is a folder for each figure as SVG and PDF.

    `dataset` is where the photos are, if they have moved without the run. The other options are
    those of `score`. The run is only read.
    """
    options = ReportOptions.checked(
        **{"out": out, "figures": figures, "photos": photos, "dataset": dataset, "by": by},
        **{"resample_by": resample_by, "seed": seed, "setups": setups},
        **{"thresholds": thresholds, "sort": sort},
    )
    with Run.open(run_folder, setups=options.setups, dataset=options.dataset) as run:
        attempts, note, versions = attempts_to_score(run), run.dataset, run.versions()
        if attempts.is_empty():
            raise InputError(f"{run_folder} has no attempts to report yet.")
        samples = run.samples().join(attempts, on="id", how="semi", maintain_order="left")
        columns = _breakdown_columns(samples, options.by)
        scores = score_attempts(attempts, samples, options.model_copy(update={"by": columns}))
        stored = {setup.name: setup for setup in run.setups()}
        texts = SharedTexts()
        entries = choose_entries(run, attempts, samples, texts, options.seed, progress)
        cues = cue_section(run, attempts, samples, entries, scores)
        if options.photos:
            entries = with_pictures(run, entries, progress)
            if not any(entry.photo for entry in entries) and any(run.photo_digests().values()):
                log.warning(
                    "The photos are no longer at %s. --dataset can point at them.", note.source
                )

    gallery, example = (
        example_figures.choose_gallery(entries),
        example_figures.choose_example(entries),
    )
    drawn = _charts(attempts, samples, scores, cues, progress)
    drawn["gallery"] = example_figures.gallery_figure(gallery) if gallery else None
    drawn["stages"] = example_figures.stages_figure(example) if example else None
    write_page(
        options.out,
        "report.html",
        run_name=Path(run_folder).resolve().name,
        dataset=note,
        dataset_name="/".join(note.source.parts[-2:]),
        setups=stored,
        versions=versions,
        scores=scores,
        headline=headline(scores),
        dark_colours=IN_THE_DARK,
        tables=_tables(scores),
        breakdowns=[
            score_tables.breakdown_table(scores, column, _MOST_BREAKDOWN_ROWS)
            for column in scores.breakdowns
        ],
        paper=PAPER,
        paper_table=PAPER_TABLE,
        figures=drawn,
        photos=options.photos,
        gallery=gallery,
        example=example,
        cue_types=CUE_TYPES,
        cue_tables=cue_tables(cues.rows, cues.classifier),
        cues=cues,
        left_out=list(_left_out(entries, scores)),
        explorer={
            "entries": [entry.to_json(texts) for entry in entries],
            "texts": list(texts.numbers),
            "setups": [setup.name for setup in scores.setups],
            "repeated": [s.name for s in scores.setups if s.samples < s.accuracy.n],
            "example": example and [example.entry.id, example.card.setup, example.card.repeat],
            "stageNames": [name.capitalize() for name in STAGE_NAMES],
            "narratedWarning": example_figures.NARRATED,
        },
    )
    if options.figures:
        save_figures(filter(None, drawn.values()), options.figures)


def _breakdown_columns(samples: pl.DataFrame, asked: Sequence[str]) -> list[str]:
    """Besides those asked for, the dataset's columns that sort it into a few groups."""
    most = min(_MOST_GROUPS_UNASKED, samples.height // 4)
    few = [name for name in own_columns(samples) if 1 < samples[name].n_unique() <= most]
    columns = ["continent", "country", *few[:_MOST_COLUMNS_UNASKED], *asked]
    return list({fold(column): column for column in columns}.values())


def _tables(scores: Scores) -> dict[str, TextTable]:
    return {
        "results": score_tables.results_table(scores),
        "repeats": score_tables.repeats_table(scores),
        "outcomes": score_tables.outcomes_table(scores),
        "names": score_tables.names_table(scores),
        "levels": score_tables.levels_table(scores),
        "calibration": score_tables.calibration_table(scores),
        "checks": score_tables.checks_table(scores),
        "leads": pair_tables.leads_table(scores),
        "effects": pair_tables.effects_table(scores),
        "frames": pair_tables.frames_table(scores),
        "masked_cues": pair_tables.masked_cues_table(scores),
        "controls": pair_tables.controls_table(scores),
        "protection": pair_tables.protection_table(scores),
        "price": pair_tables.price_table(scores),
    }


def _charts(
    attempts: pl.DataFrame,
    samples: pl.DataFrame,
    scores: Scores,
    cues: CueSection,
    progress: Progress,
) -> dict[str, Figure | None]:
    setups, names = scores.setups, [setup.name for setup in scores.setups]
    ranked = sorted(setups, key=lambda setup: -setup.accuracy.geoscore_mean.value)
    best_first = [setup.name for setup in ranked]
    by_setup = attempts.select("setup", "km").partition_by("setup", as_dict=True)
    errors = {name: own["km"].drop_nulls().sort().to_numpy() for (name,), own in by_setup.items()}
    drawers: dict[str, Callable[[], Figure | None]] = {
        "dataset": lambda: maps.dataset_map(samples),
        "distance": lambda: accuracy.accuracy_by_distance(setups, errors),
        "averages": lambda: accuracy.mean_against_median(setups),
        "histogram": lambda: accuracy.error_histogram(setups, errors),
        "cost": lambda: accuracy.cost_against_accuracy(setups),
        "guesses": lambda: maps.guess_map(attempts, best_first, scores.seed),
        "changes": lambda: effect_figures.changes(scores.comparisons),
        "protection": lambda: effect_figures.protection_against_price(scores.comparisons, names),
        "calibration": lambda: effect_figures.calibration(setups),
        "cue_frequency": lambda: cue_figures.cue_frequency(cues.rows, names, cues.classifier),
        "cue_error": lambda: cue_figures.error_by_cue(cues.rows, best_first, cues.classifier),
    }
    charts = {}
    for name, drawer in drawers.items():
        charts[name] = drawer()
        progress("drawing figures", len(charts), len(drawers))
    return charts


def _left_out(entries: Sequence[SampleEntry], scores: Scores) -> Iterator[str]:
    if (drawn := sum(entry.drawn for entry in entries)) < scores.samples:
        yield (
            f"To keep this page small, the explorer holds {drawn:,} of the {scores.samples:,} "
            f"samples, drawn at random, and each setup's {WORST_MISSES} worst misses. The results "
            "use every sample, and “geotell export” writes every attempt."
        )
    shown = sum(bool(entry.photo) for entry in entries)
    if 0 < shown < len(entries):
        yield (
            f"{shown:,} of the explorer's {len(entries):,} samples have their photo. The other "
            "photos were left out to save room, or could not be found or read."
        )
