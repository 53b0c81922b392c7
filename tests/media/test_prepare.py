from math import ceil, prod

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from geotell.media.photo.blocks import blocks_of
from geotell.media.photo.decode import image_of, shrunk
from geotell.media.picture import ImageLimits
from geotell.media.prepare import prepare
from geotell.support.errors import PhotoError
from tests.support.carriers import SECRET, carriers, exif, exiftool_complaints, noise, opened, saved
from tests.support.model_servers import ModelServer


def test_nothing_planted_reaches_a_model(tmp_path):
    for name, (data, _) in carriers().items():
        picture = prepare(data)
        assert SECRET not in picture.data and b"64.1466" not in picture.data, name
        assert blocks_of(picture.data) == [], name
        (tmp_path / f"{len(list(tmp_path.iterdir()))}.{picture.media_type[6:]}").write_bytes(
            picture.data
        )
    assert exiftool_complaints(tmp_path) == []


def test_the_answer_is_not_in_the_requests_of_a_run(geotell, shared_data, tmp_path):
    manifest = shared_data / "photos" / "im2gps" / "manifest.csv"
    photos = list(manifest.parent.rglob("*.jpg"))
    with ModelServer() as server:
        model = ("-m", "openai-compatible:m", "--base-url", server.base_url)
        assert geotell("run", manifest, *model, "--out", tmp_path / "run").status == 0
    sent = [request.images[0] for request in server.requests]
    assert all(b"latitude" in photo.read_bytes() for photo in photos)
    assert not any(b"latitude" in image or opened(image).applist[1:] for image in sent)
    words = "".join(str(request.body) + str(request.headers) for request in server.requests)
    assert not any(photo.stem in words for photo in photos)
    assert {hash(opened(image).tobytes()) for image in sent} == {
        hash(Image.open(photo).tobytes()) for photo in photos
    }


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"keep_rgb": True}]
)
def test_an_upright_jpeg_keeps_its_compressed_pixels(options):
    source = saved(noise(), comment=SECRET, **options)
    picture = prepare(source + SECRET)
    assert picture.data.endswith(source[source.index(b"\xff\xdb") :])
    assert opened(picture.data).tobytes() == opened(source).tobytes()


def test_an_image_leaves_its_metadata_behind():
    image = opened(saved(comment=SECRET, exif=exif({270: "Reykjavik"})))
    assert SECRET not in prepare(image).data


def test_a_turned_picture_is_measured_upright_against_the_limit():
    picture = prepare(saved(noise((800, 400)), exif=exif({274: 6})), ImageLimits(max_side=100))
    assert (picture.width, picture.height) == image_of(picture).size == (50, 100)


def test_a_picture_shrinks_until_it_fits_the_bytes():
    picture = prepare(saved(noise((400, 300)), quality=95), ImageLimits(max_bytes=9000))
    assert 4500 < len(picture.data) <= 9000
    with pytest.raises(PhotoError, match="cannot be made to fit"):
        prepare(saved(), ImageLimits(max_bytes=100))


def test_cmyk_is_converted_since_services_reject_it():
    assert opened(prepare(saved(noise().convert("CMYK"))).data).mode == "RGB"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
def test_a_cut_off_file_is_a_photo_error(format, share):
    data = saved(noise(), format)
    with pytest.raises(PhotoError):
        prepare(data[: int(len(data) * share)])


def test_the_end_of_a_thumbnail_does_not_pass_for_the_end_of_the_picture():
    with pytest.raises(PhotoError, match="cut off"):
        prepare(carriers()["exif-thumbnail.jpg"][0][:-20])


def test_a_missing_file_is_a_photo_error(tmp_path):
    with pytest.raises(PhotoError, match="missing"):
        prepare(tmp_path / "gone.jpg")


@given(st.sampled_from(sorted(carriers())), st.integers(0, 400), st.binary(min_size=1, max_size=6))
def test_damage_gives_a_bare_picture_or_a_photo_error(name, start, junk):
    data = carriers()[name][0]
    try:
        picture = prepare(data[:start] + junk + data[start + len(junk) :])
    except PhotoError as error:
        assert str(error)
    else:
        assert blocks_of(picture.data) == []


@pytest.mark.parametrize("format_", ["PNG", "BMP", "TIFF", "WEBP"])
def test_a_lossless_file_keeps_its_pixels(format_):
    picture = prepare(saved(noise(), format_, lossless=True))
    assert (picture.media_type, picture.altered) == ("image/png", None)
    assert opened(picture.data).tobytes() == noise().tobytes()


@pytest.mark.parametrize(
    ("limits", "altered"),
    [
        (ImageLimits(max_side=200), "shrunk from 400 × 300"),
        (ImageLimits(max_bytes=200_000), "sent as a JPEG"),
        (ImageLimits(max_bytes=9000), "sent as a JPEG, shrunk from 400 × 300"),
    ],
)
def test_a_change_that_a_limit_forces_is_recorded(limits, altered):
    assert prepare(saved(noise((400, 300)), "PNG"), limits).altered == altered


@pytest.mark.parametrize("size", [(400, 300), (301, 399), (900, 30), (100, 100)])
def test_a_picture_is_the_largest_within_the_patches(size):
    picture = prepare(saved(noise(size)), ImageLimits(patch_side=28, max_patches=30))
    sent = picture.width, picture.height
    larger = shrunk(noise(size), max(sent) + 1).size
    assert prod(ceil(side / 28) for side in sent) <= 30
    assert sent == size or prod(ceil(side / 28) for side in larger) > 30
