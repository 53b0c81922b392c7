import pytest

from geotell.datasets.nearby import pictures_near
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Sample
from geotell.geo.point import Point
from geotell.media.photo.decode import open_upright
from geotell.support.errors import InputError
from tests.support.imagery_servers import Shot, jpeg, scenery

TRUTH = Point(45.75, 4.85)


def shown(source, sample, path, limit=9):
    found = pictures_near(
        source, TRUTH, exclude=sample, own_images=[open_upright(path)], limit=limit
    )
    assert not any(b"secret" in picture.data for picture in found)
    return [picture.credit.split(",")[0] for picture in found]


def test_a_dataset_never_shows_the_sample_its_copy_or_its_sequence(write):
    rows = [
        ("own", 45.75, "s1"),
        ("same-spot", 45.7501, "s2"),
        ("next-frame", 45.77, "s1"),
        ("copy", 45.752, "s3"),
        ("sequence-unknown", 45.753, ""),
        ("farther", 45.76, "s4"),
        ("near", 45.754, "s5"),
        ("lost", 45.755, "s6"),
        ("next-town", 46.0, "s7"),
    ]
    for name, _, _ in rows:
        write(f"{name}.jpg", jpeg(scenery(name), comment="secret"))
    write("copy.jpg", jpeg(scenery("own").reduce(2)))
    write("lost.jpg", b"")
    text = "".join(f"{name},{lat},4.85,{sequence}\n" for name, lat, sequence in rows)
    manifest = write("m.csv", "id,lat,lon,sequence\n" + text)
    dataset = open_dataset(manifest)
    own = dataset.samples[0]
    assert shown(str(manifest), own, dataset.path_of(own)) == ["near", "farther"]
    assert shown(str(manifest), own, dataset.path_of(own), limit=1) == ["near"]


@pytest.mark.parametrize("source", ["panoramax", "mapillary"])
def test_a_service_never_shows_the_sample_or_its_sequence(source, serve, write):
    sequences = {"1": "s1", "2": "s1", "3": "s2"}
    serve(source, [Shot(n, 45.75 + int(n) / 1e3, 4.85, sequence=s) for n, s in sequences.items()])
    path = write("own.jpg", jpeg(scenery("own")))
    known = Sample("a", TRUTH, extra={"source": source, "source_id": "1", "sequence": "s1"})
    assert shown(source, known, path) == [f"{source} 3"]
    assert shown(source, Sample("a", TRUTH), path) == []
    assert len(shown(source, Sample("a", Point(48.85, 2.35)), path)) == 3


def test_google_is_not_a_source_for_the_tool(serve, write):
    serve("google")
    with pytest.raises(InputError, match="openly licensed"):
        shown("google", Sample("a", TRUTH), write("own.jpg", jpeg(scenery(1))))
