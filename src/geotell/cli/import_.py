"""`geotell import`"""

from pathlib import Path
from typing import Annotated

import typer

from geotell.cli.console import progress_display, tell
from geotell.cli.options import PlaceNames
from geotell.cli.score import print_scores
from geotell.support.errors import InputError

_IDS_SHOWN = 5
_LONGEST_ID = 200


def command(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="The true positions.")],
    replies: Annotated[
        Path,
        typer.Argument(metavar="REPLIES", help="A table of ids and replies, guesses or km."),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new run, or one to add to.")],
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            metavar="NAME",
            help="What the table calls this model. An export of geotell's needs none.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=HEADING",
            help="Name the id, reply, reasoning, lat, lon, position, km, repeat, input_tokens, "
            "output_tokens or cost column of REPLIES.",
        ),
    ] = None,
    dataset_column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=HEADING", help="Name a column of DATASET.")
    ] = None,
    place_names: PlaceNames = False,
) -> None:
    """Score replies, guesses or distances that were made elsewhere."""
    from geotell.runs.importing import import_replies
    from geotell.runs.scoring import score
    from geotell.tables.columns import parse_column_options

    try:
        dataset_columns = parse_column_options(dataset_column or ())
    except InputError as error:
        raise InputError(str(error).replace("--column", "--dataset-column", 1)) from None
    with progress_display() as progress:
        result = import_replies(
            dataset,
            replies,
            model=model,
            out=out,
            columns=parse_column_options(column or ()),
            dataset_columns=dataset_columns,
            place_names=place_names,
            progress=progress,
        )
    tell(f"Rows imported: {result.added}.")
    for count, what in (
        (result.already_there, "Rows that the run already held"),
        (result.repeated, "Rows that repeat another"),
        (result.errors, "Rows that hold an error in place of a reply"),
        (result.samples_without_row, "Samples with no row, which are not counted"),
    ):
        if count:
            tell(f"{what}: {count}.")
    if result.unjoined:
        shown = ", ".join(f"'{name[:_LONGEST_ID]}'" for name in result.unjoined[:_IDS_SHOWN])
        more = ", ..." if len(result.unjoined) > _IDS_SHOWN else ""
        tell(f"warning: {len(result.unjoined)} rows match no sample in the dataset: {shown}{more}")
    print_scores(score(out))
