from collections import Counter

import numpy as np
import pytest
from PIL import Image

import geotell
from geotell.datasets.builder.plan import BuildPlan, Recipe, read_cities
from geotell.datasets.imagery.sources import is_placeholder, signature
from geotell.datasets.imagery.views import four_views
from geotell.datasets.opening import open_dataset
from geotell.geo.point import distance_km
from geotell.support.errors import InputError
from tests.support.imagery_servers import SECRET


def test_the_default_plan_is_the_papers():
    plan = BuildPlan(Recipe())
    assert (len(plan.cities), len(plan.targets)) == (1000, 5000)
    assert 9.9 < max(distance_km(t.point, t.city.position) for t in plan.targets) <= 10
    assert not {"Brooklyn", "Pudong", "Kowloon"} & {city.name for city in plan.cities}


def test_a_citys_points_depend_on_the_seed_alone():
    def in_paris(**options):
        return [t.point for t in BuildPlan(Recipe(**options)).targets if t.city.name == "Paris"]

    assert in_paris(top=400) == in_paris(top=1, countries=["fr"]) != in_paris(top=400, seed=1)


def test_simplemaps_with_a_filter_and_a_cap(shared_data):
    table = shared_data / "tables/worldcities.csv"
    plan = BuildPlan(Recipe(cities=table, countries=["NA,Japan"], per_country=2))
    assert Counter(city.country for city in plan.cities) == {"JP": 2, "NA": 2}
    assert plan.cities[0].name == "Tokyo"


@pytest.mark.parametrize(
    "people", ["431000", "431,000", "431.000", "431 000", "431000.0", "4.31E+05"]
)
def test_populations_as_people_write_them(people, write):
    table = write(
        "c.csv", f"Name;Lat;Long;Population\nSmall;1;2;\nWindhoek;-22,56;17,08;{people}\n"
    )
    first = read_cities(table)[0]
    assert (first.name, first.country, first.population) == ("Windhoek", "NA", 431_000)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"countries": ["Narnia"]}, "not a country"),
        ({"countries": ["AQ"]}, "no city"),
        ({"crop_bottom": 640}, "crop_bottom"),
        ({"radius_km": float("nan")}, "radius_km"),
        ({"points": 5000}, "at most"),
    ],
)
def test_a_bad_recipe_gives_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        BuildPlan(Recipe(**options))


def test_googles_signature():
    url = "/maps/api/streetview?size=640x640&pano=TESTPANO&heading=90&key=TESTKEY"
    assert signature(url, SECRET) == "ATUq_R5CNglpLRims4MXJ8NVbJA="


def test_no_real_street_is_taken_for_the_placeholder(shared_data):
    photos = list((shared_data / "photos/osv5m").glob("*.jpg"))
    assert photos and not any(is_placeholder(photo.read_bytes()) for photo in photos)


def test_a_spot_lands_where_a_pinhole_camera_would_put_it():
    panorama = Image.new("RGB", (1440, 720))
    # The centre faces 200°. The spot is at 120°, which is 30° right of east, and 20° up.
    x, y = 720 - 80 * 4, 360 - 20 * 4
    panorama.paste("white", (x - 2, y - 2, x + 2, y + 2))
    north, east, south, west = (np.asarray(v.convert("L")) for v in four_views(panorama, 200))
    assert not (north.any() or south.any() or west.any())
    right, up = np.radians([30, 20])
    expected = 319.5 - 320 * np.tan(up) / np.cos(right), 319.5 + 320 * np.tan(right)
    assert np.argwhere(east > 128).mean(axis=0) == pytest.approx(expected, abs=1)


def test_views_of_real_panoramas_meet_at_their_edges(shared_data):
    dataset = open_dataset(shared_data / "photos/global-streetscapes")
    panoramas = [sample for sample in dataset.samples if sample.extra["is_pano"] == "True"]
    assert len(panoramas) == 9
    for sample in panoramas:
        image = Image.open(dataset.path_of(sample))
        views = [np.asarray(view, dtype=int) for view in four_views(image, 77)]
        for left, right in zip(views, views[1:] + views[:1], strict=True):
            across_seam = np.abs(left[:, -1] - right[:, 0]).mean()
            between_columns = np.abs(left[:, -1] - left[:, -2]).mean()
            assert across_seam < 2 * between_columns


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: geotell.build_dataset("d", Recipe(source="flickr")), "source"),
        (lambda: geotell.build_dataset("d", Recipe(top="many")), "top"),
        (lambda: geotell.build_dataset("d", "panoramax"), "recipe"),
        (lambda: geotell.build_dataset(None, Recipe()), "out"),
        (lambda: geotell.fetch_images("m.csv", geotell.Access(concurrency=0)), "concurrency"),
        (lambda: geotell.sample_dataset("m.csv", "s.csv", n=2.5), "n: "),
        (lambda: geotell.check_dataset("m.csv", columns=["lat=Y"]), "columns"),
        (lambda: geotell.check_dataset("m.csv", progress=True), "progress"),
    ],
)
def test_a_bad_argument_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_text_stands_for_a_path_a_source_and_a_list_of_one(write):
    table = write("c.csv", "city,lat,lon,iso2\nLyon,45.75,4.85,FR\nBern,46.95,7.45,CH\n")
    plan = BuildPlan(Recipe(source="mapillary", cities=str(table), countries="Switzerland"))
    assert ([city.name for city in plan.cities], len(plan.targets)) == (["Bern"], 5)


def test_with_its_right_side_down_a_camera_sees_the_eastern_horizon_above_the_middle():
    panorama = Image.new("RGB", (720, 360))
    panorama.paste("white", (538, 148, 542, 152))
    east = np.asarray(four_views(panorama, 0, roll=15)[1].convert("L"))
    assert np.argwhere(east > 128).mean(axis=0) == pytest.approx((319.5, 319.5), abs=1)
