"""`geotell dataset`: build, check, sample, split and fetch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import geotell
from geotell.cli import options
from geotell.cli.console import progress_display, say, say_json, say_table, tell
from geotell.cli.options import argument, flag, option, options_for, rare
from geotell.datasets.imagery.base import SourceName
from geotell.geo.names import country_name

if TYPE_CHECKING:
    from geotell.datasets.builder.building import Built
    from geotell.datasets.builder.plan import BuildPlan
    from geotell.datasets.checking import DatasetCheck

_EXAMPLES_OF_A_PROBLEM = 20
_COUNTRIES_NAMED = 10

command = options.subcommands("Build, check, sample, split and fetch datasets.")

_Dataset = Annotated[str, argument("DATASET", "A table, a folder, or hf://datasets/OWNER/NAME.")]
_BaseUrl = Annotated[str | None, rare("URL", "Another address for the source.")]
_Concurrency = Annotated[int, rare("N", "Requests in flight at once. Default: 4.", min=1, max=64)]
_Rpm = Annotated[
    int | None, rare("N", "Requests a minute. Default: 600 for Panoramax, else 3000.", min=1)
]
_PERMISSION = "Google allows you what its terms appear to forbid."
_Permission = Annotated[bool, flag("--i-have-permission", _PERMISSION, rare=True)]


@command.command()
def build(
    out: Annotated[Path, argument("OUT", "A new folder, or one to resume.")],
    source: Annotated[SourceName, typer.Option(help="The imagery service.")] = SourceName.PANORAMAX,
    top: Annotated[int, typer.Option(help="How many of the most populous cities.")] = 1000,
    points: Annotated[int, typer.Option(help="Random points in each city.")] = 5,
    radius_km: Annotated[float, typer.Option(help="How far from the city's centre.")] = 10,
    seed: Annotated[int, typer.Option(help="Decides the points.")] = 0,
    cities: Annotated[Path | None, option("FILE", "Your own table of names and positions.")] = None,
    countries: Annotated[
        list[str] | None, option("NAME", "Only this country. Repeatable.", "--country")
    ] = None,
    per_country: Annotated[int | None, option("N", "At most this many cities in each.")] = None,
    flat: Annotated[bool, flag("--flat", "Take flat photos as well.")] = False,
    dry_run: options.DryRun = False,
    columns: options.DatasetColumns = None,
    search_metres: Annotated[
        int | None, rare("M", "How far from a point its camera may be. Default: 500; Google 50.")
    ] = None,
    crop_bottom: Annotated[int, rare("PX", "Rows to cut off the bottom of each picture.")] = 0,
    permission: _Permission = False,
    base_url: _BaseUrl = None,
    concurrency: _Concurrency = 4,
    rpm: _Rpm = None,
) -> None:
    """Collect street pictures in the world's largest cities."""
    from geotell.datasets.builder.plan import BuildPlan, Recipe
    from geotell.datasets.imagery.sources import GOOGLE_TERMS, Access

    recipe = Recipe(**options_for(Recipe, locals()))
    if source is SourceName.GOOGLE and (dry_run or permission):
        tell(f"warning: {GOOGLE_TERMS}")
    if dry_run:
        _print_plan(BuildPlan(recipe), rpm)
        return
    access = Access(base_url, concurrency, rpm, permission)
    with progress_display() as progress:
        built = geotell.build_dataset(out, recipe, access, progress)
    _print_yield(built)
    raise typer.Exit(0 if built.is_complete and built.pictures else 1)


@command.command()
def check(
    dataset: _Dataset,
    split: options.Split = None,
    images: Annotated[bool, typer.Option(help="Decode each image, or read only the table.")] = True,
    against: Annotated[str | None, option("DATASET", "Find what it shares with this one.")] = None,
    against_split: Annotated[str | None, rare("NAME", "The split of --against.")] = None,
    apart_km: Annotated[
        float, typer.Option(help="With --against: positions nearer than this count as shared.")
    ] = 25,
    columns: options.DatasetColumns = None,
    as_json: options.AsJson = False,
) -> None:
    """Find bad images and positions, and sum up the coverage."""
    with progress_display() as progress:
        checked = geotell.check_dataset(dataset, **options_for(geotell.check_dataset, locals()))
    if as_json:
        say_json(asdict(checked))
    else:
        _print_check(checked)
    raise typer.Exit(1 if checked.problems else 0)


@command.command()
def sample(
    dataset: _Dataset,
    split: options.Split = None,
    n: Annotated[int, typer.Option("-n", help="How many samples.")] = 300,
    seed: Annotated[int, typer.Option(help="Decides the draw.")] = 0,
    stratify: Annotated[
        bool, flag("--stratify", "Keep each country's share of the samples.")
    ] = False,
    out: Annotated[Path | None, option("FILE.csv", "Default: subset-N-seedSEED.csv here.")] = None,
    columns: options.DatasetColumns = None,
) -> None:
    """Write a random subset, with its pictures."""
    out = out or Path(f"subset-{n}-seed{seed}.csv")
    chosen = geotell.sample_dataset(dataset, **options_for(geotell.sample_dataset, locals()))
    say(f"Wrote {len(chosen)} samples to {out}")


@command.command("split")
def split_by_place(
    dataset: _Dataset,
    split: options.Split = None,
    out: Annotated[Path, typer.Option(help="The folder for the two parts.")] = Path("split"),
    test: Annotated[float, typer.Option(help="The share of the samples to test on.")] = 0.2,
    apart_km: Annotated[
        float, typer.Option(help="No training sample is this near a test sample.")
    ] = 25,
    seed: Annotated[int, typer.Option(help="Decides which places are tested on.")] = 0,
    columns: options.DatasetColumns = None,
) -> None:
    """Divide a dataset by place into training and test parts."""
    parts = geotell.split_dataset(dataset, **options_for(geotell.split_dataset, locals()))
    say(f"{len(parts.train):,} samples in {out / 'train.csv'}")
    say(f"{len(parts.test):,} samples in {out / 'test.csv'}")
    if parts.dropped:
        say(f"{len(parts.dropped):,} in neither, since a test sample is within {apart_km:g} km")


@command.command()
def fetch(
    dataset: Annotated[Path, argument("MANIFEST", "With the columns source and source_id.")],
    keep_changed: Annotated[
        bool, flag("--keep-changed", "Also save pictures that have changed.")
    ] = False,
    permission: _Permission = False,
    base_url: _BaseUrl = None,
    concurrency: _Concurrency = 4,
    rpm: _Rpm = None,
    columns: options.DatasetColumns = None,
    as_json: options.AsJson = False,
) -> None:
    """Download a manifest's missing images again, by id."""
    from geotell.datasets.builder.fetching import State, fetch_images

    access = geotell.Access(base_url, concurrency, rpm, permission)
    with progress_display() as progress:
        results = fetch_images(dataset, **options_for(fetch_images, locals()))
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
    from geotell.datasets.imagery.sources import SOURCES

    source, searches = SOURCES[plan.recipe.source], len(plan.targets)
    downloads, dollars = searches * source.requests_a_picture, searches * source.dollars_a_picture
    total, rpm = searches + downloads, rpm or source.rpm
    countries = Counter(city.country for city in plan.cities)
    say(f"{len(plan.cities):,} cities in {len(countries)} countries, {searches:,} points")
    say(f"Cities: {_leading(countries.most_common())}")
    say(f"Requests to {plan.recipe.source.title()}: about {total:,} if every point has a picture")
    say(f"  {searches:,} searches and {downloads:,} for the images")
    say(f"  {total / rpm:.0f} minutes or more, at {rpm:,} requests a minute")
    say(f"Cost: at most ${dollars:,.2f} at list price" if dollars else "Cost: $0")


def _print_yield(built: "Built") -> None:
    codes = sorted(built.points, key=lambda code: (-built.points[code], code))
    counts = [(country_name(code), built.points[code], built.pictures[code]) for code in codes]
    counts.append(("all", built.points.total(), built.pictures.total()))
    rows = [(name, f"{of:,}", f"{got:,}", f"{got / of:.0%}") for name, of, got in counts]
    say_table(("country", "points", "pictures", "yield"), rows)
    if built.losses:
        say("\nPoints lost:")
    for loss, count in built.losses.most_common():
        say(f"{count:>7,}  {loss}")
    if built.pictures:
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
    named = [f"{country_name(code)} {count:,}" for code, count in counts[:_COUNTRIES_NAMED]]
    return ", ".join(named) + (", ..." if len(counts) > len(named) else "")
