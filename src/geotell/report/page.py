"""The report: one HTML file with a run's tables, figures and explorer."""

import re
from dataclasses import field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import field_validator

from geotell.analysis.options import ScoreOptions
from geotell.analysis.samples import FEW_GROUPS, own_columns
from geotell.analysis.scores import Scores, fewer_leads, masked_cues
from geotell.analysis.table import Table
from geotell.cues.text import STAGE_NAMES
from geotell.cues.types import CUE_TYPES
from geotell.geo.names import fold
from geotell.report import example_figures, maps
from geotell.report.charts import IN_THE_DARK
from geotell.report.explorer import (
    GALLERY_SIZE,
    WORST_MISSES,
    SharedTexts,
    add_pictures,
    choose_entries,
)
from geotell.report.figures import check_folder, save_figures, with_fixed_widths
from geotell.report.headline import headline
from geotell.report.result_figures import breakdown, result_figures
from geotell.report.templating import write_page
from geotell.runs.scoring import chosen_attempts, cues_of
from geotell.runs.store.reader import Run
from geotell.support.checking import checked
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

_MOST_COLUMNS_UNASKED = 6
_MOST_ROWS = 2000
_POINTS_IN = {"in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "pt": 1}
_NARROWEST_POINTS, _WIDEST_POINTS = 200, 1000


@checked
class ReportOptions(ScoreOptions):
    out: Path = field(kw_only=True)
    figures: Path | None = None
    figure_width: float = 396
    """In points."""
    figure_format: Literal["pdf", "svg"] = "pdf"
    photos: bool = True
    dataset: Path | None = None

    @field_validator("figure_width", mode="before")
    @classmethod
    def _read_width(cls, given: object) -> float:
        found = re.fullmatch(r"(\d*[.,]?\d+) *(in|cm|mm|pt)", str(given).strip().lower())
        points = float(found[1].replace(",", ".")) * _POINTS_IN[found[2]] if found else 0
        if not _NARROWEST_POINTS <= points <= _WIDEST_POINTS:
            raise ValueError("give 2.8in to 13.8in with a unit, as in 3.3in, 8.5cm or 240pt")
        return points

    def __post_init__(self) -> None:
        if self.out.suffix.lower() not in (".html", ".htm") or self.out.is_dir():
            raise InputError(
                f"The report is a web page, so {self.out} must be a file that ends in .html."
            )
        if self.figures and self.figures.is_file():
            raise InputError(f"The figures need a folder, and {self.figures} is a file.")


def write_report(
    run_folder: Path | str, out: Path | str, *, progress: Progress = silent, **options: Any
) -> None:
    """Write a run's report as one page that opens offline. The run is only read.

    `figures` is a folder for each figure and its data, `figure_width` their width, such as
    `"3.3in"`, and `figure_format` is `pdf` or `svg`. `photos=False` leaves the pictures out, and
    `dataset` is where they are, if they have moved without the run. The other options are those
    of `score`.
    """
    given = ReportOptions(out=out, **options)  # type: ignore[arg-type]
    with Run.open(run_folder, setups=given.setups, dataset=given.dataset) as run:
        run_key = sha256(bytes(run.folder.resolve())).hexdigest()[:16]
        if given.figures:
            check_folder(given.figures, run_key)
        if (attempts := chosen_attempts(run, given)).is_empty():
            raise InputError(f"{run_folder} has no attempts to report yet.")
        samples = run.samples().join(attempts, on="id", how="semi", maintain_order="left")
        scores = Scores(attempts, samples, given, *_breakdowns(given, samples))
        dataset, setups, versions = run.dataset, {s.name: s for s in run.setups()}, run.versions()
        texts = SharedTexts()
        entries = choose_entries(run, attempts, texts, given.seed, progress)
        # A large run's other replies would take too long to label.
        late = {c.attempt: c.cues for e in entries if e.drawn for c in e.cards if c.unlabelled}
        cues = cues_of(run, attempts, given, late)
        scores.cues = lambda: cues
        if given.photos:
            add_pictures(run, entries, progress)

    gallery = [entry for entry in entries if entry.photo and entry.drawn][:GALLERY_SIZE]
    example = example_figures.choose_example(entries)
    figures = result_figures(scores, attempts) | {
        "dataset": maps.dataset_map(samples),
        "guesses": maps.guess_map(attempts, scores),
        "gallery": example_figures.gallery_figure(gallery) if gallery else None,
        "stages": example_figures.stages_figure(example) if example else None,
    }
    asked = [*map(fold, given.by or ["continent"])]
    charted = {by: breakdown(scores, by) for by in scores.breakdowns if fold(by) in asked}
    tables = [*scores.tables(), masked_cues(scores)]
    progress("drawing figures", 0, 1)
    if given.figures:
        drawn = list(filter(None, [*figures.values(), *charted.values()]))
        save_figures(drawn, given.figures, run_key, given.figure_width, given.figure_format)
    write_page(
        given.out,
        "report.html",
        run_name=Path(run_folder).resolve().name,
        dataset=dataset,
        dataset_name="/".join(dataset.source.parts[-2:]),
        setups=setups,
        versions=versions,
        scores=scores,
        headline=headline(scores),
        dark_colours=IN_THE_DARK,
        tables={table.name: _shortened(fewer_leads(table, scores)) for table in tables},
        figures=figures,
        breakdown_figures=charted,
        with_fixed_widths=with_fixed_widths,
        photos=given.photos,
        gallery=gallery,
        example=example,
        cue_types=CUE_TYPES,
        cues=cues,
        labelled_late=bool(late),
        entries=entries,
        worst_misses=WORST_MISSES,
        explorer={
            "entries": [entry.to_json(texts) for entry in entries],
            "texts": list(texts.numbers),
            "setups": [setup.name for setup in scores.setups],
            "repeated": [s.name for s in scores.setups if s.samples < sum(s.outcomes.values())],
            "example": example and [example.entry.id, example.card.setup, example.card.repeat],
            "stageNames": [name.capitalize() for name in STAGE_NAMES],
            "narratedWarning": example_figures.NARRATED,
        },
    )
    progress("drawing figures", 1, 1)


def _breakdowns(options: ScoreOptions, samples: pl.DataFrame) -> list[str]:
    """List the breakdowns: by place, by each column with few values, and those asked for."""
    most = min(FEW_GROUPS, samples.height // 4)
    few = [name for name in own_columns(samples) if 1 < samples[name].n_unique() <= most]
    columns = ["continent", "country", *few[:_MOST_COLUMNS_UNASKED], *options.by]
    return list({fold(column): column for column in columns}.values())


def _shortened(table: Table) -> Table:
    note = f"Only the first {_MOST_ROWS:,} rows. “geotell score” has all {len(table.rows):,}."
    notes = [*table.notes, *[note] * (len(table.rows) > _MOST_ROWS)]
    return replace(table, rows=table.rows[:_MOST_ROWS], notes=notes)
