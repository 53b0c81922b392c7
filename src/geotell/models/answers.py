"""The reply of a locator that picks a place and writes no prose."""

import json

from geotell.geo.gazetteer import City, find_country
from geotell.geo.point import Point
from geotell.messages import Reply


def reply_naming(place: City | Point) -> Reply:
    """JSON as the prompts ask for it, so that one parser reads every locator."""
    point = place.position if isinstance(place, City) else place
    answer: dict[str, object] = {"latitude": point.lat, "longitude": point.lon}
    if isinstance(place, City):
        country = find_country(place.country)
        answer |= {"city": place.name, "country": country.name if country else place.country}
    return Reply(json.dumps(answer, ensure_ascii=False), cost=0.0)
