"""What a report is to hold, and where it goes."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from geotell.analysis.options import ScoreOptions
from geotell.support.errors import InputError


class ReportOptions(ScoreOptions, frozen=True):
    out: Path
    figures: Path | None = None
    photos: bool = True
    dataset: Path | None = None

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        if self.out.suffix.lower() not in (".html", ".htm") or self.out.is_dir():
            raise InputError(
                f"The report is a web page, so {self.out} must be a file that ends in .html."
            )
        if self.figures and self.figures.is_file():
            raise InputError(f"The figures need a folder, and {self.figures} is a file.")
        return self
