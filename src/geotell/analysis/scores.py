"""A run's results as named tables, which is what `score` returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import polars as pl

from geotell.analysis.accuracy import Rate, Record
from geotell.analysis.comparisons import NO_DEFENCE, Comparison
from geotell.analysis.cues import DECISIVE_KM, FEWEST_ATTEMPTS, FEWEST_PLACES, Cues
from geotell.analysis.names import LEVELS
from geotell.analysis.options import NEAR_KM, column_name, within_column
from geotell.analysis.results import MARKS, Results, SetupScore, as_row, errors_text
from geotell.analysis.table import (
    COUNT,
    DOLLARS,
    FRACTION,
    GAP,
    KM,
    NOTHING,
    P_VALUE,
    PERCENT,
    PERCENT_CHANGE,
    POINTS,
    POINTS_CHANGE,
    TEXT,
    Column,
    Format,
    Row,
    Table,
)
from geotell.geo.point import THRESHOLDS_KM
from geotell.replies.outcome import Outcome
from geotell.support.errors import InputError

_FEW_CLUSTERS = 10
_MOST_LEADS_LISTED = 10
_LIKE_ANSWER_RATE = 0.9
_UNIT_NAMES = {"city": "cities or locations", "location": "locations", "photo": "photos"}
_KEYS = (
    *("name", "group", "defence", "setup", "against", "marks", "replies"),
    *("km", "measure", "confidence", "mean_confidence", "band", "cue"),
)
"""The keys that identify a row, in the order of a data frame's first columns."""

_N = Column("n", "n", COUNT)
_GEOSCORE = Column("geoscore_mean", "mean", POINTS, "GeoScore")
_MEDIAN_KM = Column("km_median", "median", KM, "Error, km")
_REFUSED = Column("refusal_rate", "refused", PERCENT, "%")
_COST = Column("cost", "a photo", DOLLARS, "Cost")


class Scores(Results):
    """A run's results, with 95% intervals."""

    def table(self, name: str = "results") -> Table:
        """Make one table, by the name that `score --table` takes. A notebook displays it."""
        if (make := self.makers().get(_table_name(str(name)))) is None:
            raise InputError(
                f"There is no table '{name}'. Choose {', '.join(self.makers())}. "
                "A table by_COLUMN needs --by COLUMN."
            )
        return make()

    def tables(self, names: Sequence[str] = ("all",), columns: Sequence[str] = ()) -> list[Table]:
        """Make those of the named tables that have rows, with only `columns` if any are given."""
        names = list(self.makers()) if "all" in map(str.lower, names) else names
        tables = [table for table in map(self.table, names) if table.rows]
        if not (columns and tables):
            return tables
        known = list(dict.fromkeys(column.name for table in tables for column in table.columns))
        chosen = [column_name(given, known) for given in columns]
        return [t.select(chosen) for t in tables if any(c.name in chosen for c in t.columns)]

    def to_frame(self, table: str = "results") -> pl.DataFrame:
        """Return any table as a data frame. An estimate X comes with X_low and X_high."""
        return self.table(table).to_frame()

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def makers(self) -> dict[str, Callable[[], Table]]:
        """Return what makes each table, by name, in the order of `--table all`."""
        makers = [_results, _leads, _changes, _controls, _protection, _price, _repeats, _outcomes]
        makers += [_places, _levels, _confidence, _risk_coverage, _calibration, _checks, _dip]
        return {
            **{make.__name__.lstrip("_"): partial(make, self) for make in makers},
            **{_table_name(f"by {by}"): partial(_breakdown, self, by) for by in self.breakdowns},
            "cues": lambda: cue_table(self.cues()),
        }


def _table_name(words: str) -> str:
    return "_".join(words.lower().replace("-", " ").split())


def _within(results: Results, **changes: Any) -> list[Column]:
    style: Record = {"format": PERCENT, "group": "% within km", **changes}
    return [Column(within_column(km), str(km), **style) for km in results.options.thresholds]


def _accuracy(results: Results) -> list[Column]:
    # A model can lower its error in km by refusing the hard photos.
    rates = [s.accuracy.answered / s.accuracy.n for s in results.setups if s.accuracy.answered]
    least = min if all(rate >= _LIKE_ANSWER_RATE * max(rates) for rate in rates) else None
    return [
        _N,
        replace(_GEOSCORE, best=max),
        Column("geoscore_median", "median", POINTS, "GeoScore", max),
        Column("km_mean", "mean", KM, "Error, km", least),
        replace(_MEDIAN_KM, best=least),
        Column("answered", "of", COUNT, "Error, km"),
        *_within(results, best=max),
    ]


def _table(
    name: str, title: str, columns: Sequence[Column], rows: Sequence[Row], *notes: str, **keys: str
) -> Table:
    """Make a table from rows, keeping their keys and the values that `columns` name.

    It adds a column of errors after the first, and a note for each mark that a row has.
    """
    names = [*_KEYS, "errors", *(column.name for column in columns)]
    rows = [
        {n: row[n].share if isinstance(row[n], Rate) else row[n] for n in names if n in row}
        for row in map(as_row, rows)
    ]
    if by_setup := "{marks}" in keys.get("section", ""):
        # They are the errors of a whole section, so its heading counts them.
        rows = [{**r, "marks": r["marks"] + errors_text(r["errors"], " ({})")} for r in rows]
    hidden = by_setup or not any(row["errors"] for row in rows)
    errors = Column("errors", "errors", COUNT, columns[0].group, optional=hidden)
    marks = "".join(row["marks"] for row in rows)
    notes += tuple(f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in marks)
    return Table(name, title, [columns[0], errors, *columns[1:]], rows, notes, **keys)


_by_setup = partial(_table, section="{setup}{marks}")
"""Makes a table with a section for each setup."""


def _row(setup: SetupScore, figures: Row | None = None, **more: Any) -> Record:
    values = {"n": setup.accuracy.n, "errors": setup.accuracy.errors, **(figures or {}), **more}
    return {"setup": setup.name, "marks": setup.marks(values["errors"]), **values}


def _counts(group: str, *names: str) -> list[Column]:
    return [Column(name, name.replace("_", " "), COUNT, group) for name in names]


def _results(results: Results) -> Table:
    rows = [
        _row(s, vars(s.accuracy), name=s.name, cost=s.cost["per_photo"]) for s in results.setups
    ]
    columns = [*_accuracy(results), *(replace(c, optional=True) for c in (_REFUSED, _COST))]
    return _table("results", "Results", columns, rows, *_results_notes(results))


def _results_notes(results: Results) -> Iterator[str]:
    options = results.options
    yield (
        "GeoScore and the shares are over the n attempts: a refusal or a non-answer is a miss and "
        "scores 0. The error in km is over the answers, counted under “of”."
    )
    yield (
        f"95% intervals resample {results.clusters:,} {_UNIT_NAMES[options.resample_by]} "
        f"({results.samples:,} samples, seed {options.seed})."
    )
    if kept := [*options.where, *["a result from every setup"] * options.common]:
        yield f"Only the samples with {' and '.join(kept)}."
    if any(setup.repeats for setup in results.setups):
        yield "n counts every repeat. The intervals keep a sample's repeats together."
    if results.clusters < min(_FEW_CLUSTERS, results.samples):
        yield (
            "So few places say little about others, and the intervals are wide. To judge these "
            "places alone, give --resample-by photo."
        )
    for setup in results.setups:
        for model in setup.mismatched_models:
            yield f"{setup.name}: {model} gave {setup.served_models[model]:,} of the replies."
        if truncated := setup.outcomes[Outcome.TRUNCATED]:
            yield (
                f"{setup.name}: {truncated:,} of {setup.accuracy.n:,} replies were cut off before "
                "an answer, and count as misses. The model may need a higher --max-tokens."
            )
        if (repeats := setup.repeats) and repeats["mean"].n != setup.accuracy.n:
            yield (
                f"{setup.name}: some samples have more repeats than others, and weigh more here. "
                "Run it again with one --repeats to even them out."
            )
        if setup.placed_by_name:
            yield (
                f"{setup.name}: {setup.placed_by_name:,} of {setup.accuracy.answered:,} answers "
                "gave only a name, and were placed with the gazetteer."
            )


def _breakdown(results: Results, column: str) -> Table:
    rows = [
        _row(results.setup(setup), vars(accuracy), group=group)
        for (group, setup), accuracy in results.breakdowns[column].items()
    ]
    columns = [*_accuracy(results), _REFUSED]
    keys = {"section": "{group}"}
    if len(results.setups) == 1:
        columns = [replace(each, best=None) for each in columns]
        keys = {"label": "{group}{marks}", "heading": column.capitalize()}
    return _table(_table_name(f"by {column}"), f"By {column}", columns, rows, **keys)


def _paired(
    results: Results, name: str, title: str, pairs: Sequence[Comparison], *notes: str, **keys: str
) -> Table:
    rows = [
        vars(each)
        | {"marks": " §" * bool(each.errors_left_out), "errors": each.errors_left_out}
        | {"geoscore_mean": each.geoscore, "p": each.geoscore.p_corrected}
        for each in pairs
    ]
    columns = [
        Column("n", "pairs", COUNT),
        Column("geoscore_mean", "change", POINTS_CHANGE, "GeoScore"),
        Column("p", "p", P_VALUE, "GeoScore"),
        *_within(results, format=PERCENT_CHANGE, group="Change in % within km"),
    ]
    note = "On the samples for which both have a result. * marks a real difference: p < 0.05."
    if pairs and (family := len(results.of_kind(pairs[0].kind))) > 1:
        note += f" p has Holm's correction for {family} pairs, and the intervals have none."
    return _table(name, title, columns, rows, note, *notes, **keys)


def _leads(results: Results) -> Table:
    ranked = [setup.name for setup in results.ranking()]
    leads = results.of_kind("lead")
    leads.sort(key=lambda lead: (ranked.index(lead.setup), ranked.index(lead.against)))
    keys = {"section": "{setup}", "label": "over {against}{marks}", "heading": "Lead of"}
    return _paired(results, "leads", "Which leads are real", leads, **keys)


def fewer_leads(table: Table, results: Results) -> Table:
    """Shorten a long table of leads to neighbours in rank, and leads that are in doubt."""
    if table.name != "leads" or len(table.rows) <= _MOST_LEADS_LISTED:
        return table
    ranked = [setup.name for setup in results.ranking()]
    clear = {
        (ahead, behind)
        for (ahead, behind), lead in results.leads().items()
        if lead.geoscore.significant and ranked.index(ahead) < ranked.index(behind)
    } - set(pairwise(ranked))
    note = (
        f"In the {len(clear)} pairs not listed, the model with the higher GeoScore has a real "
        "lead. --table leads has every pair."
    )
    rows = [row for row in table.rows if (row["setup"], row["against"]) not in clear]
    return replace(table, rows=rows, notes=[*table.notes, *[note] * bool(clear)])


def _changes(results: Results) -> Table:
    title = "What each defence, prompt, tool or number of frames changes"
    effects = results.of_kind("effect")
    return _paired(results, "changes", title, effects, section="against {against}")


def masked_cues(results: Results) -> Table:
    """Make a table of the rows of `changes` that test whether a cue is a cause."""
    masking = {setup.name for setup in results.setups if setup.parts.defence.startswith("cue:")}
    effects = [each for each in results.comparisons if each.setup in masking and each.protection_km]
    note = "This shows cause: the same photos, with and without the cue."
    return _paired(results, "masked_cues", "What masking a cue changes", effects, note)


def _controls(results: Results) -> Table:
    title = "Each defence against random masks of its area"
    note = "Below 0, the defence hides more than random masks."
    return _paired(results, "controls", title, results.of_kind("control"), note)


def _protection(results: Results) -> Table:
    rows = [
        _row(results.setup(each.setup), found, km=km, errors=each.errors_left_out)
        | {"protected": (rate := found and found["rate"]), "n": rate.n if rate else 0}
        for each in results.comparisons
        for km, found in (each.protection_km or {}).items()
    ]
    repeated = any(row.get("asking_again") for row in rows)
    columns = [
        Column("n", "changed", COUNT, "Located before"),
        Column("unchanged", "unchanged", COUNT, "Located before"),
        Column("protected", "protected", PERCENT, "% no longer located"),
        Column("asking_again", "asking again", PERCENT, "% no longer located", None, not repeated),
        Column("wrong_guess", "wrong guess", COUNT, "Protected by"),
        Column("refused", "refusal", COUNT, "Protected by"),
        Column("no_answer", "no answer", COUNT, "Protected by"),
        Column("wrong_guess_share", "by a wrong guess", PERCENT, "%", optional=True),
        Column("newly_located", "located", COUNT, "Newly"),
    ]
    note = (
        "Protected: located without the defence and not with it, among the pictures that it "
        "changed. Only a wrong guess shows that the place was hidden; another model may not refuse."
    )
    chance = (
        "Asking again is the same rate with no defence, from one repeat to the next: what chance "
        "alone gives. Counts are of attempts."
        if repeated
        else "A model that answers differently each time gives some by chance: --repeats shows it."
    )
    label = "within {km} km"
    return _by_setup("protection", "Protection", columns, rows, note, chance, label=label)


def _price(results: Results) -> Table:
    defended = {setup.parts.plain for setup in results.setups if setup.parts.defence != NO_DEFENCE}
    setups = [setup for setup in results.setups if setup.parts.plain in defended]
    rows = [_row(s, vars(s.accuracy) | s.price, defence=s.parts.defence) for s in setups]
    columns = [
        _N,
        Column("unchanged", "unchanged", COUNT, "Pictures"),
        Column("masked_share", "% masked", PERCENT, "Pictures"),
        Column("similarity", "similarity", FRACTION, "Pictures"),
        *_within(results),
    ]
    note = "Means over the attempts. Similarity is SSIM to the original, where 1 is unchanged."
    return _table("price", "What each defence costs the picture, and hides", columns, rows, note)


def _repeats(results: Results) -> Table:
    def measures(repeats: Record) -> Iterator[tuple[str, Row]]:
        yield f"mean of {repeats['count']}", vars(repeats["mean"])
        yield "SD between repeats", repeats["sd"]
        for name in filter(repeats.get, ("best", "consensus")):
            yield f"{name} of {repeats['count']}", vars(repeats[name])

    columns = [replace(_N, heading="samples"), _GEOSCORE, _MEDIAN_KM, *_within(results)]
    rows = [
        _row(
            setup,
            figures,
            measure=measure,
            n=setup.repeats["samples"],
            errors=setup.accuracy.errors,
        )
        for setup in results.setups
        if setup.repeats
        for measure, figures in measures(setup.repeats)
    ]
    note = (
        "SD is the standard deviation between whole repeats. The best guess can be picked only "
        "with the truth in hand. The consensus needs none: it is the guess nearest to the others."
    )
    return _by_setup("repeats", "Repeats", columns, rows, note, label="{measure}")


def _outcomes(results: Results) -> Table:
    scored = [outcome.value for outcome in Outcome if outcome is not Outcome.ERROR]
    rows = [_row(s, s.outcomes | s.cost, cost=s.cost["per_photo"]) for s in results.setups]
    columns = [_N, *_counts("Outcomes", *scored), _COST, Column("total", "total", DOLLARS, "Cost")]
    note = "{setup}: the cost is known for {known:,} attempts and unknown for {unknown:,}."
    notes = [note.format_map(row) for row in rows if row["known"] and row["unknown"]]
    return _table("outcomes", "Outcomes and cost", columns, rows, *notes)


def _places(results: Results) -> Table:
    rows = [
        _row(setup, right, **{f"{level}_n": rate.n for level, rate in right.items()})
        for setup in results.setups
        if (right := setup.names["right"])
    ]
    columns = [_N]
    for level in (level for level in LEVELS if any(level in row for row in rows)):
        columns.append(Column(level, "%", PERCENT, level.capitalize(), max))
        columns.append(Column(f"{level}_n", "of", COUNT, level.capitalize()))
    note = "Over the attempts whose true place has a name at that level. Naming none is wrong."
    return _table("places", "Places named correctly", columns, rows, note)


def _levels(results: Results) -> Table:
    finer = [s for s in results.setups if s.names["right"].keys() - {"country", "city"}]
    rows = [_row(setup, setup.names["first_wrong"]) for setup in finer]
    columns = [_N, *_counts("Attempts that first go wrong at", *LEVELS)]
    note = f"{NOTHING} marks a level that the dataset or the replies do not name."
    return _table("levels", "Level by level", columns, rows, note)


def _confidence(results: Results) -> Table:
    columns = [_N, _GEOSCORE, _MEDIAN_KM, *_within(results)]
    rows = [
        _row(setup, vars(level["accuracy"]), errors=setup.accuracy.errors)
        | {"confidence": level["name"], "mean_confidence": level["mean"]}
        for setup in results.setups
        for level in setup.confidence
    ]
    title = "Reliability: accuracy at each stated confidence"
    note = "Over the attempts that state a confidence, on each setup's own scale."
    keys = {"label": "{confidence}", "heading": "Confidence"}
    return _by_setup("confidence", title, columns, rows, note, **keys)


def _risk_coverage(results: Results) -> Table:
    rows = [
        _row(setup, coverage=level["coverage"], risk=level["risk"], n=level["risk"].n)
        | {"confidence": level["name"]}
        for setup in results.setups
        for level in reversed(setup.confidence)
    ]
    beyond = f"% not within {results.options.near_km} km"
    columns = [
        replace(_N, heading="kept"),
        Column("coverage", "% kept", Format(PERCENT.text), "Coverage"),
        Column("risk", beyond, PERCENT, "Risk"),
    ]
    note = "Each row keeps only the attempts at that confidence or above, out of all n."
    keys = {"label": "down to {confidence}", "heading": "Confidence"}
    return _by_setup("risk_coverage", "Risk against coverage", columns, rows, note, **keys)


def _calibration(results: Results) -> Table:
    def name(band: Record) -> str:
        tops = (f"up to {km} km" for km in THRESHOLDS_KM if band["radius_km_median"] <= km)
        return next(tops, f"over {THRESHOLDS_KM[-1]} km")

    rows = [
        _row(setup, band, n=band["inside"].n, radius_km=band["radius_km_median"])
        | {"band": name(band) if index else "any radius"}
        for setup in results.setups
        if setup.calibration
        for index, band in enumerate([setup.calibration["overall"], *setup.calibration["bands"]])
    ]
    columns = [
        replace(_N, heading="answers"),
        Column("radius_km", "radius", Format(KM.text), "Median km"),
        Column("km_median", "error", Format(KM.text), "Median km"),
        Column("inside", "% inside", PERCENT, "Truth"),
    ]
    note = "Over the answers that gave a radius. The hierarchical prompt asks for 90% inside."
    title = "How often the stated radius holds"
    return _by_setup("calibration", title, columns, rows, note, label="{band}", heading="Radius")


def _checks(results: Results) -> Table:
    rows = [
        _row(setup, tool_calls=setup.tool_calls, narrated_checks=setup.narrated_checks)
        for setup in results.setups
        if setup.parts.tools or setup.tool_calls or setup.narrated_checks
    ]
    columns = _counts("", "n", "tool_calls", "narrated_checks")
    note = "A narrated check is a reply that claims to have used a map, with no such call logged."
    return _table("checks", "Checks made and checks narrated", columns, rows, note)


def _dip(results: Results) -> Table:
    columns = [
        replace(_N, heading="answers"),
        Column("dip", "dip", Format("{:.3f}".format)),
        Column("p", "p", P_VALUE),
        Column("bimodal", "bimodal", Format(lambda is_so: "yes" if is_so else "no sign")),
    ]
    rows = [_row(setup, setup.dip) for setup in results.setups if setup.dip]
    note = "Hartigan's dip test on the logarithm of the error, for each sample's first answer."
    return _table("dip", "Do the errors have two peaks?", columns, rows, note)


def cue_table(cues: Cues) -> Table:
    """Make the table of cues. In each setup, the commonest type comes first."""
    rows = [
        {"setup": name, "marks": " §" * bool(errors), "replies": n, "errors": errors, **cue}
        for name, n, errors, own in cues.setups
        for cue in sorted(own, key=lambda cue: -cue["n"])
    ]
    # Only the gap is printed with its interval, so that the table fits a terminal.
    percent, km = (replace(each, interval=None) for each in (PERCENT, KM))
    near = f"% within {NEAR_KM} km"
    columns = [
        _N,
        Column("frequency", "%", percent),
        Column("within_25_km_with", "with", percent, near),
        Column("within_25_km_without", "without", percent, near),
        Column("gap", "gap", GAP, near),
        Column("association", "verdict", TEXT, near),
        Column("p_corrected", "p", P_VALUE, near, optional=True),
        Column("km_mean", "mean", km, "km"),
        Column("km_median", "median", km, "km"),
        Column("decisive", "decisive", Format(lambda is_so: "yes" if is_so else "no"), "Paper's"),
    ]
    note = (
        "With and without compare the n attempts that cite a cue with those that do not; no answer "
        "is a miss. The verdict allows for the number of types, and is undetermined with under "
        f"{FEWEST_ATTEMPTS} attempts or {FEWEST_PLACES} places on a side. It shows association: "
        "to measure cause, run with --defence cue:TYPE. The paper calls a cue decisive if its mean "
        f"error is under {DECISIVE_KM} km, which one miss can undo."
    )
    keys = {"section": "{setup}{marks}: {replies:,} replies", "label": "{cue}", "heading": "Cue"}
    notes = filter(None, [note, cues.warning])
    return _table("cues", f"Cues, labelled by {cues.classifier}", columns, rows, *notes, **keys)
