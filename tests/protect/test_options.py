import pytest

from geotell.masking.edits import parse_box
from geotell.protect.options import ProtectOptions
from geotell.support.errors import InputError


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"style": "solid"}, "style"),
        ({"hide": "people,trees"}, "hide"),
        ({"boxes": ["1,2,3,4"]}, "boxes"),
        ({"level": "text", "backdrop": (1, 2, 3)}, "belongs to --level subject"),
        ({"level": "text", "boxes": parse_box("1,2,30,40", "keep")}, "A box to keep"),
        ({"level": "text", "boxes": parse_box("1,2,30,40", "remove")}, "A box to remove"),
        ({"level": "text", "otherwise": "metadata"}, "--otherwise belongs"),
        ({"level": "scene"}, "level"),
        ({"otherwise": "subject"}, "otherwise"),
        ({"backdrop": "transparent", "format": "jpg"}, "no transparency"),
        ({"mute": True, "keep_sound": True}, "one of them"),
        ({"levle": "text"}, "levle"),
    ],
)
def test_a_bad_option_is_an_input_error_that_names_it(options, cause):
    with pytest.raises(InputError, match=cause):
        ProtectOptions(**options)


def test_what_to_hide_as_people_type_it():
    assert ProtectOptions(hide="People, vehicles").hide == {"people", "vehicles"}
