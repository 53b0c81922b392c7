"""A model's list price, which may depend on the day and on the AWS region."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from geotell.models.locator import Price


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class PriceList:
    usual: Price | None
    from_dates: Mapping[date, Price] = field(default_factory=dict)
    by_region: Mapping[str, Price] = field(default_factory=dict)

    def price(self, region: str | None = None) -> Price | None:
        """Today's. A region that is not listed gets the highest price, so that a cap holds."""
        if region and self.by_region:
            dearest = max(self.by_region.values(), key=lambda price: price.output)
            return self.by_region.get(region, dearest)
        begun = [day for day in self.from_dates if day <= today()]
        return self.from_dates[max(begun)] if begun else self.usual

    def next_change(self) -> tuple[date, Price] | None:
        coming = [day for day in self.from_dates if day > today()]
        return (min(coming), self.from_dates[min(coming)]) if coming else None
