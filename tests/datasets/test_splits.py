import json
import random

import numpy as np
import pytest

from geotell.datasets.checking import check_dataset
from geotell.datasets.neighbours import Neighbours, positions_of
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Sample
from geotell.datasets.subsets import split_by_place
from geotell.geo.point import Point, distance_km
from tests.support.imagery_servers import jpeg, scenery


def scattered(seed, count, spread):
    draw = random.Random(seed)
    centres = [(0, 179.99), (89.5, 0), (48, 2), (-33, 151)]
    return [
        Point(min(90, lat + draw.uniform(-spread, spread)), (lon + step + 180) % 360 - 180)
        for lat, lon in draw.choices(centres, k=count)
        for step in [draw.uniform(-spread, spread)]
    ]


def test_neighbours_agree_with_comparing_every_pair_at_the_pole_and_the_date_line():
    held, asked = scattered(1, 200, 2), scattered(2, 150, 2)
    _, km = Neighbours(positions_of(held)).nearest(positions_of(asked), 25)
    plain = np.array([min(distance_km(point, other) for other in held) for point in asked])
    assert 20 < (plain <= 25).sum() < 130
    assert km == pytest.approx(np.where(plain <= 25, plain, np.inf), abs=1e-3)


@pytest.mark.parametrize("spread", [0.6, 3])
def test_no_training_sample_is_near_a_test_sample(spread):
    samples = [Sample(str(n), point) for n, point in enumerate(scattered(3, 300, spread))]
    split = split_by_place(samples, 0.3, 25, seed=0)
    assert min(distance_km(a.position, b.position) for a in split.train for b in split.test) > 25
    assert len(split.train) + len(split.test) + len(split.dropped) == 300
    assert 70 <= len(split.test) <= 110
    assert split_by_place(samples[::-1], 0.3, 25, seed=0).test == split.test[::-1]
    assert split_by_place(samples, 0.3, 25, seed=1).test != split.test


def test_one_long_road_is_cut_with_a_gap():
    road = [Sample(str(n), Point(0, n / 20)) for n in range(400)]
    split = split_by_place(road, 0.2, 25, seed=0)
    assert len(split.train) > 250 and len(split.test) > 50 and split.dropped


def test_split_writes_two_manifests_and_replaces_only_its_own(geotell, write, tmp_path):
    for number in range(10):
        write(f"photos/{number}.jpg", jpeg(scenery(number)))
    rows = "".join(f"{number}.jpg,{number},5,n{number}\n" for number in range(10))
    manifest = write("photos/m.csv", "file,lat,lon,note\n" + rows)
    for _ in range(2):
        assert geotell("dataset", "split", manifest, "--out", tmp_path / "s").status == 0
    train, test = (open_dataset(tmp_path / "s" / f"{part}.csv") for part in ("train", "test"))
    assert (len(train.samples), len(test.samples)) == (8, 2)
    assert test.path_of(test.samples[0]).is_file() and test.samples[0].extra["note"]
    assert test.settings["split"]["apart_km"] == 25

    mine = write("other/test.csv", "my own")
    assert geotell("dataset", "split", manifest, "--out", mine.parent).status == 2
    assert mine.read_text() == "my own" and not (mine.parent / "train.csv").exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [(["--test", "20"], "such as 0.2"), (["--apart-km", "-1"], "0 or more"), ([], "none is left")],
)
def test_split_explains_what_it_cannot_do(geotell, write, tmp_path, options, said):
    manifest = write("m.csv", "id,lat,lon\na,1,1\nb,1,1.001\n")
    done = geotell("dataset", "split", manifest, "--out", tmp_path / "s", *options)
    assert done.status == 2 and said in done.err


def test_check_against_lists_each_overlap_once(geotell, write):
    for number, name in enumerate(["same", "copy", "near", "far", "fetched"]):
        write(f"a/{name}.jpg", jpeg(scenery(number)))
    write("b/1.jpg", jpeg(scenery(0)))
    write("b/2.jpg", jpeg(scenery(1).reduce(2), quality=60))
    write("b/3.jpg", jpeg(scenery(9)))
    header = "file,lat,lon,source,source_id\n"
    ours = "same.jpg,48.85,2.35,,\ncopy.jpg,52.5,13.4,,\nnear.jpg,41.9,12.5,,\nfar.jpg,45.4,9.2,,\n"
    ours = write("a/m.csv", header + ours + "fetched.jpg,50.1,14.4,mapillary,77\n")
    theirs = "1.jpg,48.85,2.35,,\n3.jpg|2.jpg,41.8,12.5,,\nlost.jpg,60,25,Mapillary,77\n"
    theirs = write("b/m.csv", header + theirs)
    done = geotell("dataset", "check", ours, "--against", theirs, "--json")
    assert [(p["id"], p["kind"]) for p in json.loads(done.out)["problems"]] == [
        ("same.jpg", "shared_photo"),
        ("fetched.jpg", "shared_photo"),
        ("copy.jpg", "near_copy"),
        ("near.jpg", "near_position"),
    ]
    assert done.status == 1 and "1 files are missing or broken" in done.err
    closer = check_dataset(ours, against=theirs, apart_km=5, images=False)
    assert [problem.id for problem in closer.problems] == ["fetched.jpg", "same.jpg"]
