"""A JPEG with no end marker is whole if its scan draws the whole picture."""

import struct
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from geotell import PhotoError, protect_bytes
from tests.support.clips import texture

SECRET = b"48.8584N 2.2945E"


def samsung_trailer(data):
    part = struct.pack("<2HI", 0, 0xA01, 4) + b"Name" + data
    directory = b"SEFH" + struct.pack("<2I2H2I", 101, 1, 0, 0xA01, len(part), len(part))
    return part + directory + struct.pack("<I", len(directory)) + b"SEFT"


def photo(**options):
    texture((320, 96)).save(file := BytesIO(), "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("after", [b"", SECRET * 4, samsung_trailer(SECRET + photo())], ids=len)
def test_the_whole_picture_is_copied_without_what_follows(after):
    copy = protect_bytes(photo()[:-2] + after, level="metadata").copy.data
    assert SECRET not in copy
    assert np.array_equal(*(Image.open(BytesIO(data)) for data in (copy, photo())))


@pytest.mark.parametrize("after", [b"", samsung_trailer(SECRET * 999)], ids=len)
@pytest.mark.parametrize("progressive", [False, True])
def test_a_picture_that_is_cut_short_is_refused(after, progressive):
    with pytest.raises(PhotoError, match="cut off"):
        protect_bytes(photo(progressive=progressive)[:-200] + after, level="metadata")
