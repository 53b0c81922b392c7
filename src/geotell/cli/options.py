"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The run's folder.")]
Setups = Annotated[
    list[str] | None,
    typer.Option("--setup", metavar="NAME", help="Only this row of the table. Repeatable."),
]
PlaceNames = Annotated[
    bool,
    typer.Option(
        "--place-names",
        help="Place a reply that names a city but gives no coordinates, and mark it so.",
    ),
]
Catalogue = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file that extends the model catalogue.")
]
BaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The address of the model's server.")
]
DatasetColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=HEADING",
        help="Name the dataset's id, file, lat, lon, position, city or country column.",
    ),
]
By = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Break the results down by continent, country or a column of the dataset. Repeatable.",
    ),
]
ResampleBy = Annotated[
    Literal["city", "location", "photo"],
    typer.Option(help="What the intervals treat as independent."),
]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the resampling.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
