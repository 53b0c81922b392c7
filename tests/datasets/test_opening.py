import json

import pytest
from PIL import Image

from geotell.datasets.image_files import count_media
from geotell.datasets.opening import open_dataset
from geotell.datasets.subsets import sample_dataset, split_dataset
from geotell.geo.point import Point
from geotell.support.errors import InputError
from tests.support.imagery_servers import jpeg, scenery

YFCC_ROW = "\t".join(["0", "42", "u@N0", *['"x'] * 9, "139.7", "35.7", "16", "url"])
GEOBENCH = {"bounds": {}, "images": [{"image_path": "acw/42.png", "lat": 35.7, "lng": 139.7}]}
LAYOUTS = {
    "im2gps": ("labels.csv", "IMG_ID,AUTHOR,LAT,LON\n42.jpg,u,35.7,139.7", "im2gps3ktest/42.jpg"),
    "im2gps-2018": ("labels.csv", "IMG_ID,AUTHOR,LON,LAT\n42.jpg,u,35.7,139.7", "42.jpg"),
    "yfcc4k": ("info.txt", YFCC_ROW + "\n", "images/42.jpg"),
    "osv5m": ("test.csv", "id,latitude,longitude\n42,35.7,139.7", "images/test/03/42.jpg"),
    "geobench": ("metadata.json", json.dumps(GEOBENCH), "42.png"),
    "imageo": ("meta.csv", "image_id,latitude,longitude\n42,35.7,139.7", "dataset2/42.jpeg"),
    "windows": ("manifest.csv", "file,lat,lon\nday 1\\a\\42.jpg,35.7,139.7", "day 1/a/42.jpg"),
    "drive": ("m.csv", "file,lat,lon\nC:\\Users\\me\\Trip\\42.JPG,35.7,139.7", "trip/42.jpg"),
}


def geotagged(lat, lon):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "S", 2: (lat, 0, 0), 3: "E", 4: (lon, 0, 0)})
    return jpeg(scenery(lat), exif=exif)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_opens_by_its_table_or_its_folder(layout, write, tmp_path):
    name, text, image = LAYOUTS[layout]
    table, expected = write(name, text), write(image, b"never read")
    write("images/test/03/43.jpg", b"has no label")
    for path in (table, tmp_path):
        dataset = open_dataset(path)
        (sample,) = dataset.samples
        assert (sample.position, dataset.path_of(sample)) == (Point(35.7, 139.7), expected)


def test_a_missing_image_is_never_replaced_by_a_namesake(write):
    rows = ["a/1.jpg", "b/1.jpg", "1.jpg", "2.jpg", "x" * 300]
    dataset = open_dataset(write("m.csv", "file,lat,lon\n" + "".join(f"{r},1,2\n" for r in rows)))
    present = write("b/1.jpg", b"")
    write("c/2.jpg", b"")
    write("d/2.jpg", b"")
    paths = [dataset.path_of(sample) for sample in dataset.samples]
    assert paths == [present.parents[1] / row for row in rows]


def test_other_columns_are_kept_as_text(write):
    (sample,) = open_dataset(write("m.csv", "file,lat,lon,zip,note\na.jpg,1,2,007\n")).samples
    assert sample.extra == {"zip": "007", "note": ""}


def test_a_folder_of_photos_counts_what_it_leaves_out(write, tmp_path):
    write("2024/May/a.JPG", geotagged(22, 17))
    write("no-fix.jpg", geotagged(0, 0))
    write("plain.jpg", jpeg(scenery(1)))
    write("broken.jpg", b"nothing")
    write("plain.mov", b"")
    write("track.csv", "time,lat,lon\n1,2,3\n")
    dataset = open_dataset(tmp_path)
    assert [(s.id, s.position) for s in dataset.samples] == [("2024/May/a.JPG", Point(-22, 17))]
    assert dataset.left_out == {"no position, or (0, 0)": 2, "unreadable": 1, "a video": 1}


def test_real_phone_photos_are_placed_by_their_metadata(shared_data):
    dataset = open_dataset(shared_data / "metadata")
    suffixes = {dataset.path_of(sample).suffix.lower() for sample in dataset.samples}
    assert dataset.source.is_dir() and {".heic", ".jpg", ".webp"} <= suffixes
    assert not any(sample.position.is_placeholder for sample in dataset.samples)


def test_a_folder_with_nothing_or_too_much_is_refused(write, tmp_path):
    with pytest.raises(InputError, match="no photo with a position"):
        open_dataset(tmp_path)
    for name in ("a.csv", "b.csv"):
        write(name, "file,lat,lon\na.jpg,1,2\n")
    with pytest.raises(InputError, match=r"several tables of samples \(a.csv, b.csv\)"):
        open_dataset(tmp_path)


def test_settings_from_a_later_version_are_refused(write):
    write("m.settings.json", '{"version": 2}')
    with pytest.raises(InputError, match="Upgrade geotell"):
        open_dataset(write("m.csv", "file,lat,lon\na.jpg,1,2\n"))


def test_a_bad_row_of_the_test_set_never_opens_the_training_set(write, tmp_path):
    write("train.csv", "id,latitude,longitude\n1,2,3\n")
    write("test.csv", "id,latitude,longitude\n4,5,6\n7,,8\n")
    with pytest.raises(InputError, match=r"test\.csv, row 3: the latitude is empty"):
        open_dataset(tmp_path)
    bad_rows = []
    assert [sample.id for sample in open_dataset(tmp_path, bad_rows=bad_rows).samples] == ["4"]
    assert len(bad_rows) == 1


def test_an_albums_own_notes_are_no_benchmark(write, tmp_path):
    write("metadata.json", '{"title": "Holiday"}')
    write("info.txt", "")
    write("a.jpg", geotagged(22, 17))
    assert [sample.id for sample in open_dataset(tmp_path).samples] == ["a.jpg"]


def test_im2gps_headings_that_fit_either_way_are_doubted_until_named(write, caplog):
    table = write("labels.csv", "IMG_ID,AUTHOR,LON,LAT\n1.jpg,u,48.8,2.3\n")
    named = open_dataset(table, columns={"lat": "LON", "lon": "LAT"})
    assert named.samples[0].position == Point(48.8, 2.3) and not caplog.text
    assert open_dataset(table).samples[0].position == Point(2.3, 48.8)
    assert "--column lat=LON" in caplog.text


@pytest.mark.parametrize(("name", "counts"), [("a.jfif", (1, 0)), ("a.MPG", (0, 1))])
def test_every_kind_of_file_that_geotell_reads_is_found_by_its_id(name, counts, write):
    path = write(f"images/{name}", b"content")
    dataset = open_dataset(write("m.csv", "id,lat,lon\na,1,2\n"))
    assert dataset.path_of(dataset.samples[0]) == path
    assert count_media(name) == counts


@pytest.mark.parametrize("has_table", [False, True])
def test_a_subset_or_a_split_never_stands_in_for_the_folder_it_lies_in(has_table, write, tmp_path):
    folder, lats = tmp_path / "trips", range(10, 14)
    for lat in lats:
        write(f"trips/{lat}.jpg", geotagged(lat, 17))
    if has_table:
        write("trips/truth.csv", "file,lat,lon\n" + "".join(f"{n}.jpg,-{n},17\n" for n in lats))
    sample_dataset(folder, folder / "two.csv", n=2)
    assert len(open_dataset(folder).samples) == 4
    split_dataset(folder, folder, test=0.25)
    assert len(open_dataset(folder).samples) == 4
    assert len(open_dataset(folder, split="train").samples) == 3

    sample_dataset(folder, tmp_path / "sent/trips/two.csv", n=2)
    assert open_dataset(tmp_path / "sent/trips").source.name == "two.csv"
