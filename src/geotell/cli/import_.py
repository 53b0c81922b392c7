"""`geotell import`"""

from pathlib import Path
from typing import Annotated

import typer

from geotell.cli.console import progress_display, tell
from geotell.cli.options import PlaceNames
from geotell.cli.score import print_scores

_IDS_SHOWN = 5


def command(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="The true positions.")],
    replies: Annotated[
        Path,
        typer.Argument(metavar="REPLIES", help="A table with an id, and a reply or lat and lon."),
    ],
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="NAME", help="What the table calls this model.")
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new run, or one to add to.")],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=HEADING",
            help="Name the id, reply, reasoning, lat, lon or position column of REPLIES.",
        ),
    ] = None,
    dataset_column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=HEADING", help="Name a column of DATASET.")
    ] = None,
    place_names: PlaceNames = False,
) -> None:
    """Score replies or guesses that were made elsewhere."""
    from geotell.runs.importing import import_replies
    from geotell.runs.scoring import score
    from geotell.tables.columns import parse_column_options

    with progress_display() as progress:
        result = import_replies(
            dataset,
            replies,
            model=model,
            out=out,
            columns=parse_column_options(column or ()),
            dataset_columns=parse_column_options(dataset_column or ()),
            place_names=place_names,
            progress=progress,
        )
    tell(f"Rows imported: {result.added}.")
    for count, what in (
        (result.already_there, "Rows that the run already held"),
        (result.repeated, "Rows that repeat an earlier one"),
        (result.samples_without_row, "Samples with no row, which are not counted"),
    ):
        if count:
            tell(f"{what}: {count}.")
    if result.unjoined:
        shown = ", ".join(f"'{name}'" for name in result.unjoined[:_IDS_SHOWN])
        more = ", ..." if len(result.unjoined) > _IDS_SHOWN else ""
        tell(f"warning: {len(result.unjoined)} rows match no sample in the dataset: {shown}{more}")
    print_scores(score(out))
