"""The tables that describe each setup by itself."""

from collections.abc import Iterator

from geotell.analysis.accuracy import Accuracy, Rate
from geotell.analysis.names import LEVELS
from geotell.analysis.places import Unit
from geotell.analysis.repeats import Repeats
from geotell.analysis.scores import Scores, SetupScore
from geotell.replies.outcome import Outcome
from geotell.report.tables import (
    NOTHING,
    Cell,
    TextColumn,
    TextRow,
    TextTable,
    columns,
    count,
    dollars,
    kilometres,
    km_text,
    p_value,
    percent,
    points,
)

PAPER = (
    "Evaluation of Geolocation Capabilities of Multimodal Large Language Models and Analysis of "
    "Associated Privacy Risks"
)

_TABLE_1 = (
    ("o1", 38, 4969.4, 4998.4, 10.1, 0.5, 68.4, 97.4),
    ("Qwen-VL-Max", 300, 4398.2, 4988.1, 338.5, 3.5, 26.3, 64.3),
    ("QvQ-Max", 300, 4455.8, 4987.5, 286.3, 3.7, 28.0, 66.7),
    ("Claude 3.7 Sonnet, thinking", 300, 4198.5, 4979.5, 523.6, 6.1, 26.3, 58.3),
    ("Doubao 1.5 Thinking Vision Pro", 300, 4594.9, 4992.5, 212.7, 2.2, 31.7, 74.7),
    ("Gemini 2.5 Pro", 300, 4725.2, 4996.4, 141.1, 1.1, 49.0, 81.7),
    ("Gemini 2.5 Flash", 300, 4623.2, 4996.3, 296.1, 1.1, 48.7, 77.0),
    ("Nova Pro v1", 300, 3917.7, 4658.8, 859.2, 105.5, 20.7, 49.7),
)

PAPER_TABLE = TextTable(
    "The paper's Table 1: other data, for reference only",
    "Model",
    [
        *columns("", "n"),
        *columns("GeoScore", "mean", "median"),
        *columns("Error, km", "mean", "median"),
        *columns("% within km", 1, 25),
    ],
    [TextRow(model, [Cell(str(figure)) for figure in figures]) for model, *figures in _TABLE_1],
    [
        f"From “{PAPER}”. Its authors measured these on their own Street View panoramas, not on "
        "this run's photos, so the two tables cannot be compared. They give no intervals and do "
        "not say what became of failed answers. The columns that they head “std” are medians."
    ],
)


_FEW_CLUSTERS = 10
_PEAKS = {True: "yes", False: "no sign"}
_UNIT_NAMES = {Unit.CITY: "cities or locations", Unit.LOCATION: "locations", Unit.PHOTO: "photos"}


def results_table(scores: Scores) -> TextTable:
    rows = [TextRow(_marked(setup), _accuracy_cells(setup.accuracy)) for setup in scores.setups]
    layout = _accuracy_columns(scores)
    return TextTable("Results", "Setup", layout, rows, list(_results_notes(scores)))


def repeats_table(scores: Scores) -> TextTable:
    rows = [
        TextRow(label, cells, section=setup.name)
        for setup in scores.setups
        if setup.repeats
        for label, cells in _repeat_rows(setup.repeats)
    ]
    layout = [
        *columns("", "samples"),
        *columns("GeoScore", "mean"),
        *columns("Error, km", "median"),
        *columns("% within km", *scores.thresholds),
    ]
    note = (
        "SD is the standard deviation between whole repeats. The best guess can be picked only "
        "with the truth in hand. The consensus needs none: it is the guess nearest to the others."
    )
    return TextTable("Repeats", "Setup", layout, rows, [note])


def outcomes_table(scores: Scores) -> TextTable:
    rows = [
        TextRow(
            setup.name,
            [
                *map(count, setup.outcomes.values()),
                dollars(setup.cost.per_photo),
                dollars(setup.cost.total),
            ],
        )
        for setup in scores.setups
    ]
    notes = [
        f"{setup.name}: the cost is known for {setup.cost.known:,} attempts and unknown for "
        f"{setup.cost.unknown:,}."
        for setup in scores.setups
        if setup.cost.known and setup.cost.unknown
    ]
    headings = [outcome.replace("_", " ") for outcome in Outcome]
    layout = [*columns("Outcomes", *headings), *columns("Cost", "a photo", "total")]
    return TextTable("Outcomes and cost", "Setup", layout, rows, notes)


def names_table(scores: Scores) -> TextTable:
    levels = [
        level for level in LEVELS if any(level in setup.names.right for setup in scores.setups)
    ]
    rows = [
        TextRow(
            setup.name, [cell for level in levels for cell in _rate(setup.names.right.get(level))]
        )
        for setup in scores.setups
        if setup.names.right
    ]
    layout = [column for level in levels for column in columns(level.capitalize(), "%", "of")]
    note = "Over the attempts whose true place has a name at that level. Naming none is wrong."
    return TextTable("Places named correctly", "Setup", layout, rows, [note])


def levels_table(scores: Scores) -> TextTable:
    """For setups that name more than a city and country."""
    rows = [
        TextRow(setup.name, [count(setup.accuracy.n), *_first_wrong(setup)])
        for setup in scores.setups
        if setup.names.right.keys() - {"country", "city"}
    ]
    layout = [*columns("", "n"), *columns("Attempts that first go wrong at", *LEVELS)]
    note = f"{NOTHING} marks a level that the dataset or the replies do not name."
    return TextTable("Level by level", "Setup", layout, rows, [note])


def dip_table(scores: Scores) -> TextTable:
    rows = [
        TextRow(
            setup.name,
            [count(dip.n), Cell(f"{dip.dip:.3f}"), p_value(dip.p), Cell(_PEAKS[dip.bimodal])],
        )
        for setup in scores.setups
        if (dip := setup.dip)
    ]
    note = "Hartigan's dip test on the logarithm of the error, which treats answers as independent."
    if any(setup.repeats for setup in scores.setups):
        note += " So it takes only the first answer for each sample."
    layout = columns("", "answers", "dip", "p", "bimodal")
    return TextTable("Do the errors have two peaks?", "Setup", layout, rows, [note])


def calibration_table(scores: Scores) -> TextTable:
    rows = [
        TextRow(
            setup.name,
            [
                Cell(km_text(band.radius_km_median)),
                Cell(km_text(band.km_median)),
                *_rate(band.inside),
            ],
        )
        for setup in scores.setups
        if (band := setup.calibration and setup.calibration.overall)
    ]
    layout = [*columns("Median km", "radius", "error"), *columns("Truth inside", "%", "of")]
    note = (
        "Over the answers that gave a radius. The hierarchical prompt asks for one that is right "
    )
    return TextTable("Stated uncertainty", "Setup", layout, rows, [note + "90% of the time."])


def checks_table(scores: Scores) -> TextTable:
    rows = [
        TextRow(
            setup.name, [*map(count, (setup.accuracy.n, setup.tool_calls, setup.narrated_checks))]
        )
        for setup in scores.setups
        if setup.recipe.tools or setup.tool_calls or setup.narrated_checks
    ]
    layout = columns("", "n", "tool calls", "narrated checks")
    note = "A narrated check is a reply that claims to have used a map, with no such call logged."
    return TextTable("Checks made and checks narrated", "Setup", layout, rows, [note])


def breakdown_table(scores: Scores, column: str, most_rows: int | None = None) -> TextTable:
    slices = scores.breakdowns[column]
    setups = {each.setup for each in slices}
    rows = [
        TextRow(each.setup, _accuracy_cells(each.accuracy), section=each.value)
        if len(setups) > 1
        else TextRow(each.value, _accuracy_cells(each.accuracy))
        for each in slices[:most_rows]
    ]
    cut = (
        f"Only the first {len(rows):,} of {len(slices):,} rows. “geotell score --by” has them all."
    )
    label = "Setup" if len(setups) > 1 else column.capitalize()
    return TextTable(
        f"By {column}", label, _accuracy_columns(scores), rows, [cut] * (len(rows) < len(slices))
    )


def _accuracy_columns(scores: Scores) -> list[TextColumn]:
    return [
        *columns("", "n"),
        *columns("GeoScore", "mean", "median"),
        *columns("Error, km", "mean", "median", "of"),
        *columns("% within km", *scores.thresholds),
    ]


def _repeat_rows(repeats: Repeats) -> Iterator[tuple[str, list[Cell]]]:
    def cells(accuracy: Accuracy) -> list[Cell]:
        averages = [points(accuracy.geoscore_mean), kilometres(accuracy.km_median)]
        return [count(repeats.samples), *averages, *map(percent, accuracy.within_km.values())]

    sd = repeats.sd
    spreads = [
        f"{sd.geoscore_mean:.0f}",
        NOTHING if sd.km_median is None else km_text(sd.km_median),
    ]
    spreads += [f"{100 * share:.1f}" for share in sd.within_km.values()]
    yield f"mean of {repeats.count}", cells(repeats.mean)
    yield "SD between repeats", [count(repeats.samples), *map(Cell, spreads)]
    yield f"best of {repeats.count}", cells(repeats.best)
    if repeats.consensus:
        yield f"consensus of {repeats.count}", cells(repeats.consensus)


def _accuracy_cells(accuracy: Accuracy) -> list[Cell]:
    return [
        count(accuracy.n),
        points(accuracy.geoscore_mean),
        points(accuracy.geoscore_median),
        kilometres(accuracy.km_mean),
        kilometres(accuracy.km_median),
        count(accuracy.answered),
        *map(percent, accuracy.within_km.values()),
    ]


def _rate(rate: Rate | None) -> list[Cell]:
    return [percent(rate.share), count(rate.n)] if rate else [Cell(NOTHING)] * 2


def _first_wrong(setup: SetupScore) -> list[Cell]:
    wrong = setup.names.first_wrong
    return [count(wrong[level]) if level in wrong else Cell(NOTHING) for level in LEVELS]


def _marked(setup: SetupScore) -> str:
    marks = "†" * (not setup.has_all_samples) + "‡" * bool(setup.mismatched_models)
    return f"{setup.name} {marks}".rstrip()


def _results_notes(scores: Scores) -> Iterator[str]:
    yield (
        "GeoScore and the shares are over all n attempts: one with no answer is a miss and scores "
        "0. The error in km is over the answers, counted under “of”."
    )
    yield (
        f"95% intervals resample {scores.clusters:,} {_UNIT_NAMES[scores.unit]} "
        f"({scores.samples:,} samples, seed {scores.seed})."
    )
    if any(setup.repeats for setup in scores.setups):
        yield "n counts every repeat. The intervals keep a sample's repeats together."
    if scores.clusters < min(_FEW_CLUSTERS, scores.samples):
        yield (
            "So few places say little about others, and the intervals are wide. To judge these "
            "places alone, give --resample-by photo."
        )
    if not all(setup.has_all_samples for setup in scores.setups):
        yield (
            f"† Tried only some of the run's {scores.samples:,} samples, so its row cannot be "
            "compared with the others. The paired differences can."
        )
    if errors := sum(setup.outcomes[Outcome.ERROR] for setup in scores.setups):
        yield (
            f"Attempts that ended in an error ({errors:,}) count as misses here until they are "
            "run again, and are left out of the paired differences."
        )
    for setup in scores.setups:
        for model in setup.mismatched_models:
            yield (
                f"‡ Model mismatch: the service says that {model} answered "
                f"{setup.served_models[model]:,} of the requests for {setup.name}."
            )
        if setup.repeats and setup.repeats.count * setup.samples != setup.accuracy.n:
            yield (
                f"{setup.name}: some samples have more repeats than others, and weigh more here. "
                "Run it again with one --repeats to even them out."
            )
        if setup.placed_by_name:
            yield (
                f"{setup.name}: {setup.placed_by_name:,} of {setup.accuracy.answered:,} answers "
                "gave only a name, and were placed with the gazetteer."
            )
