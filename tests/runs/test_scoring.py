"""The arguments of `score` and `write_report`."""

import pytest

from geotell import InputError, score, write_report
from tests.support.stored_runs import store_varied_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return store_varied_run(tmp_path_factory.mktemp("varied"))


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [("resample_by", "town", "'city', 'location' or 'photo'"), ("seed", -1, "0"), ("by", 3, "")],
)
def test_a_bad_option_is_named(run, tmp_path, option, value, said):
    with pytest.raises(InputError, match=f"{option}.*{said}"):
        score(run, **{option: value})
    with pytest.raises(InputError, match=f"{option}.*{said}"):
        write_report(run, tmp_path / "page.html", **{option: value})


def test_one_column_stands_for_a_list_of_one(run):
    assert list(score(str(run), by="light").breakdowns) == ["light"]
