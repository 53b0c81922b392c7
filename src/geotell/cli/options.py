"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

RARELY_NEEDED = "Rarely needed"


def option(metavar: str, text: str, *names: str, rare: bool = False, **more: Any) -> Any:
    """Declare an option whose help gives its own default. `rare` ones are listed apart."""
    panel = RARELY_NEEDED if rare else None
    return typer.Option(
        *names, metavar=metavar, help=text, show_default=False, rich_help_panel=panel, **more
    )


RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The run's folder.")]
Setups = Annotated[
    list[str] | None, option("NAME", "Only this row of the table. Repeatable.", "--setup")
]
PlaceNames = Annotated[
    bool,
    option(
        "",
        "Place a reply that names a city but gives no coordinates, and mark it so.",
        "--place-names",
        rare=True,
    ),
]
Catalogue = Annotated[
    Path | None, option("FILE", "A TOML file that extends the model catalogue.", rare=True)
]
BaseUrl = Annotated[str | None, option("URL", "The address of the model's server.", rare=True)]
Split = Annotated[str | None, option("NAME", "The part of the dataset to use, such as test.")]
DatasetColumns = Annotated[
    list[str] | None,
    option(
        "ROLE=HEADING",
        "Name the dataset's id, file, lat, lon, position, city or country column.",
        "--column",
        rare=True,
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the requests and their cost, and send none.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
