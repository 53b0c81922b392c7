"""`geotell dataset`: build, check, sample, split and fetch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.cli.console import progress_display, say, say_json, show, tell
from geotell.cli.options import AsJson, DatasetColumns, Split
from geotell.datasets.imagery.base import SourceName
from geotell.tables.columns import parse_column_options

if TYPE_CHECKING:
    from geotell.datasets.builder.building import Built
    from geotell.datasets.builder.plan import BuildPlan
    from geotell.datasets.checking import DatasetCheck

_EXAMPLES_OF_A_PROBLEM = 20
_COUNTRIES_NAMED = 10

command = typer.Typer(
    help="Build, check, sample, split and fetch datasets.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Dataset = Annotated[
    str, typer.Argument(metavar="DATASET", help="A table, a folder, or hf://datasets/OWNER/NAME.")
]
_BaseUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Another address for the source, such as one instance's."),
]
_Concurrency = Annotated[int, typer.Option(min=1, max=64, help="Requests in flight at once.")]
_Rpm = Annotated[
    int | None,
    typer.Option(min=1, help="Requests a minute. Default: 600 for Panoramax, 3000 for the others."),
]
_Permission = Annotated[
    bool,
    typer.Option(
        "--i-have-permission",
        help="State that Google allows you this use, which its terms appear to forbid.",
    ),
]


@command.command()
def build(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder, or one to resume.")],
    source: Annotated[
        SourceName, typer.Option(help="Where the pictures come from.")
    ] = SourceName.PANORAMAX,
    top: Annotated[int, typer.Option(help="How many of the most populous cities.")] = 1000,
    points: Annotated[int, typer.Option(help="Random points in each city.")] = 5,
    radius_km: Annotated[float, typer.Option(help="How far from the city's centre.")] = 10,
    seed: Annotated[int, typer.Option(help="Decides the points.")] = 0,
    cities: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of names and positions, such as SimpleMaps'."),
    ] = None,
    column: DatasetColumns = None,
    country: Annotated[
        list[str] | None, typer.Option(help="Only this country, by name or code. Repeatable.")
    ] = None,
    per_country: Annotated[
        int | None, typer.Option(help="At most this many cities in one country.")
    ] = None,
    search_metres: Annotated[
        int | None,
        typer.Option(help="How far from a point its camera may be. Default: 500; Google 50."),
    ] = None,
    flat: Annotated[bool, typer.Option("--flat", help="Take flat photos as well.")] = False,
    crop_bottom: Annotated[
        int, typer.Option(metavar="PX", help="Rows to cut off the bottom of each picture.")
    ] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Give the requests and the cost, and send nothing.")
    ] = False,
    permission: _Permission = False,
    base_url: _BaseUrl = None,
    concurrency: _Concurrency = 4,
    rpm: _Rpm = None,
) -> None:
    """Collect street pictures at random points in the world's largest cities."""
    from geotell.datasets.builder.building import build_dataset
    from geotell.datasets.builder.plan import Recipe, plan_build
    from geotell.datasets.imagery.services import GOOGLE_TERMS, Access

    recipe = Recipe(
        source=source,
        top=top,
        points=points,
        radius_km=radius_km,
        seed=seed,
        cities=cities,
        columns=parse_column_options(column or ()),
        countries=country or (),
        per_country=per_country,
        search_metres=search_metres,
        flat=flat,
        crop_bottom=crop_bottom,
    )
    if source is SourceName.GOOGLE and (dry_run or permission):
        tell(f"warning: {GOOGLE_TERMS}")
    if dry_run:
        _print_plan(plan_build(recipe), rpm)
        return
    with progress_display() as progress:
        built = build_dataset(out, recipe, Access(base_url, concurrency, rpm, permission), progress)
    _print_yield(built)
    raise typer.Exit(0 if built.is_complete and built.total.pictures else 1)


@command.command()
def check(
    dataset: _Dataset,
    split: Split = None,
    images: Annotated[bool, typer.Option(help="Decode each image, or read only the table.")] = True,
    against: Annotated[
        str | None,
        typer.Option(metavar="DATASET", help="Also find photos and places shared with this one."),
    ] = None,
    against_split: Split = None,
    apart_km: Annotated[
        float, typer.Option(help="With --against: positions nearer than this count as shared.")
    ] = 25,
    column: DatasetColumns = None,
    as_json: AsJson = False,
) -> None:
    """Find missing, broken and duplicate images and doubtful positions, and sum up the coverage."""
    from geotell.datasets.checking import check_dataset

    columns = parse_column_options(column or ())
    with progress_display() as progress:
        checked = check_dataset(
            dataset,
            split=split,
            against_split=against_split,
            columns=columns,
            images=images,
            progress=progress,
            against=against,
            apart_km=apart_km,
        )
    if as_json:
        say_json(asdict(checked))
    else:
        _print_check(checked)
    raise typer.Exit(1 if checked.problems else 0)


@command.command()
def sample(
    dataset: _Dataset,
    split: Split = None,
    n: Annotated[int, typer.Option("-n", help="How many samples.")] = 300,
    seed: Annotated[int, typer.Option(help="Decides the draw.")] = 0,
    stratify: Annotated[
        bool, typer.Option("--stratify", help="Keep each country's share of the samples.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Default: subset-N-seedSEED.csv here.")
    ] = None,
    column: DatasetColumns = None,
) -> None:
    """Draw a random subset and write it as a manifest."""
    from geotell.datasets.subsets import sample_dataset

    out = out or Path(f"subset-{n}-seed{seed}.csv")
    columns = parse_column_options(column or ())
    chosen = sample_dataset(
        dataset, out, split=split, n=n, seed=seed, stratify=stratify, columns=columns
    )
    say(f"Wrote {len(chosen)} samples to {out}")


@command.command("split")
def split_by_place(
    dataset: _Dataset,
    split: Split = None,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where train.csv and test.csv go.")
    ] = Path("split"),
    test: Annotated[float, typer.Option(help="The share of the samples to test on.")] = 0.2,
    apart_km: Annotated[
        float, typer.Option(help="No training sample is this near a test sample.")
    ] = 25,
    seed: Annotated[int, typer.Option(help="Decides which places are tested on.")] = 0,
    column: DatasetColumns = None,
) -> None:
    """Divide a dataset by place into a part to train on and a part to test on."""
    from geotell.datasets.subsets import split_dataset

    columns = parse_column_options(column or ())
    parts = split_dataset(
        dataset, out, split=split, test=test, apart_km=apart_km, seed=seed, columns=columns
    )
    say(f"{len(parts.train):,} samples in {out / 'train.csv'}")
    say(f"{len(parts.test):,} samples in {out / 'test.csv'}")
    if parts.dropped:
        say(f"{len(parts.dropped):,} in neither, since a test sample is within {apart_km:g} km")


@command.command()
def fetch(
    dataset: Annotated[
        Path, typer.Argument(metavar="MANIFEST", help="With the columns source and source_id.")
    ],
    keep_changed: Annotated[
        bool, typer.Option("--keep-changed", help="Also save pictures that have changed.")
    ] = False,
    permission: _Permission = False,
    base_url: _BaseUrl = None,
    concurrency: _Concurrency = 4,
    rpm: _Rpm = None,
    column: DatasetColumns = None,
    as_json: AsJson = False,
) -> None:
    """Get a manifest's missing images by id, and report those that are gone or changed."""
    from geotell.datasets.builder.fetching import State, fetch_images
    from geotell.datasets.imagery.services import Access

    access = Access(base_url, concurrency, rpm, permission)
    columns = parse_column_options(column or ())
    with progress_display() as progress:
        results = fetch_images(
            dataset, access, keep_changed=keep_changed, columns=columns, progress=progress
        )
    counts = Counter(result.state for result in results)
    amiss = [result for result in results if result.state not in (State.PRESENT, State.FETCHED)]
    if as_json:
        say_json({"images": [asdict(result) for result in results]})
    else:
        for result in amiss:
            say(f"{result.state}: {result.id}: {result.detail}")
        say(", ".join(f"{counts[state]} {state}" for state in State if counts[state]))
    if counts[State.CHANGED] and not keep_changed:
        tell("Changed pictures were not saved. --keep-changed saves them.")
    raise typer.Exit(1 if amiss else 0)


def _print_plan(plan: "BuildPlan", rpm: int | None) -> None:
    from geotell.datasets.imagery.services import SERVICES

    searches, rpm = len(plan.targets), rpm or SERVICES[plan.source].rpm
    total = searches + plan.download_requests
    countries = Counter(city.country for city in plan.cities)
    say(f"{len(plan.cities):,} cities in {len(countries)} countries, {searches:,} points")
    say(f"Cities: {_leading(countries.most_common())}")
    say(f"Requests to {plan.source.title()}: about {total:,} if every point has a picture")
    say(f"  {searches:,} searches and {plan.download_requests:,} for the images")
    say(f"  {total / rpm:.0f} minutes or more, at {rpm:,} requests a minute")
    price = f"at most ${plan.dollars:,.2f} at list price" if plan.dollars else "$0"
    say(f"Cost: {price}")


def _print_yield(built: "Built") -> None:
    from rich import box
    from rich.table import Column, Table

    numbers = (Column(heading, justify="right") for heading in ("points", "pictures", "yield"))
    table = Table("country", *numbers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for code, got in (*built.by_country.items(), ("", built.total)):
        counts = f"{got.points:,}", f"{got.pictures:,}", f"{got.pictures / got.points:.0%}"
        table.add_row(_country_name(code) if code else "all", *counts)
    show(table)
    if built.losses:
        say("\nPoints lost:")
    for loss, count in built.losses.items():
        say(f"{count:>7,}  {loss}")
    if built.total.pictures:
        say(f"\nManifest: {built.manifest}")
    elif built.is_complete:
        tell("No picture was found. Try --flat, a larger --search-metres or another --source.")
    if built.stopped_by:
        tell(f"error: {built.stopped_by}")


def _print_check(checked: "DatasetCheck") -> None:
    say(f"{checked.samples:,} samples at {checked.distinct_positions:,} positions")
    for reason, count in checked.left_out.items():
        say(f"Left out: {count:,} ({reason})")
    say(f"Continents: {', '.join(f'{name} {n:,}' for name, n in checked.by_continent.items())}")
    say(f"Countries ({len(checked.by_country)}): {_leading(list(checked.by_country.items()))}")
    for kind, group in groupby(checked.problems, key=lambda problem: problem.kind):
        problems = list(group)
        say(f"\n{kind.replace('_', ' ').capitalize()}: {len(problems):,}")
        for problem in problems[:_EXAMPLES_OF_A_PROBLEM]:
            say(f"  {problem.id}: {problem.detail}" if problem.id else f"  {problem.detail}")
        if len(problems) > _EXAMPLES_OF_A_PROBLEM:
            say("  ... --json lists them all")
    if not checked.problems:
        say("\nNo problems found.")


def _leading(counts: Sequence[tuple[str, int]]) -> str:
    named = [f"{_country_name(code)} {count:,}" for code, count in counts[:_COUNTRIES_NAMED]]
    return ", ".join(named) + (", ..." if len(counts) > len(named) else "")


def _country_name(code: str) -> str:
    from geotell.geo.names import find_country

    country = find_country(code)
    return country.name if country else code
