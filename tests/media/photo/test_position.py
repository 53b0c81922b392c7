import pytest
from PIL.TiffImagePlugin import IFDRational

from geotell.media.photo.position import read_position
from tests.support.carriers import LAT, LON, carriers, exif, saved, xmp


def position(data):
    point = read_position(data)
    return point and (point.lat, point.lon)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "tif"])
@pytest.mark.parametrize("place", ["gps", "xmp"])
def test_exif_and_xmp_are_read_in_every_format(place, suffix):
    assert position(carriers()[f"{place}.{suffix}"][0]) == pytest.approx((LAT, LON))


@pytest.mark.parametrize(
    "properties",
    [
        b'<a dji:GpsLatitude="+64.1466" dji:GpsLongtitude="-21.9426"/>',
        b"<a e:GPSLatitude='64,8,47.76N' e:GPSLongitude='21,56,33.36W'/>",
        b'<a e:GPSLatitude="64.1466" e:GPSLongitude="21.9426" e:GPSLongitudeRef="W"/>',
        b"<e:GPSLatitude>64/1 8796/1000 0/0</e:GPSLatitude><e:GPSLongitude>21.9426 West",
    ],
)
def test_xmp_as_programs_write_it(properties):
    assert position(saved(xmp=xmp(properties))) == pytest.approx((LAT, LON))


def test_unused_seconds_are_no_obstacle():
    unused = IFDRational(0, 0)
    data = saved(exif=exif(gps={1: "S", 2: (1.0, 30.0, unused), 3: "E", 4: (2.0, 15.0, unused)}))
    assert position(data) == (-1.5, 2.25)


@pytest.mark.parametrize(
    "gps", [{}, {2: (0.0,) * 3, 4: (0.0,) * 3}, {2: (91.0,) * 3, 4: (1.0,) * 3}, {2: (5.0,) * 3}]
)
def test_no_fix_is_no_position(gps):
    assert read_position(saved(exif=exif(gps=gps))) is None


def test_a_destination_is_not_where_the_photo_was_taken():
    assert read_position(carriers()["destination.jpg"][0]) is None
