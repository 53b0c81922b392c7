import json
from collections import Counter

from geotell.datasets.checking import ProblemKind, check_dataset
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Sample
from geotell.datasets.subsets import draw, sample_dataset
from geotell.geo.point import Point
from tests.support.imagery_servers import jpeg, scenery


def test_check_finds_missing_broken_and_duplicate_images(geotell, write):
    write("a.jpg", jpeg(scenery(1)))
    write("other.jpg", jpeg(scenery(2)))
    write("small.jpg", jpeg(scenery(1).reduce(2), quality=60))
    write("cut.jpg", jpeg(scenery(3))[:2000])
    rows = "".join(f"{name}.jpg,48.85,2.35\n" for name in ("a", "other", "small", "cut", "lost"))
    done = geotell("dataset", "check", write("m.csv", "file,lat,lon\n" + rows), "--json")
    result = json.loads(done.out)
    found = [(problem["kind"], problem["id"]) for problem in result["problems"]]
    assert found == [("missing", "lost.jpg"), ("broken", "cut.jpg"), ("duplicate", "small.jpg")]
    assert (done.status, result["by_country"]) == (1, {"FR": 5})


def test_check_doubts_only_the_positions_that_deserve_it(write):
    table = """id,lat,lon,country,city
        fine,-22.56,17.08,NA,
        border,47.56,7.59,Switzerland,
        island,36.95,26.98,GR,
        enclave,22.202,113.545,Macau,
        boat,37.09,25.37,,
        by-country,37.62,55.75,RU,
        by-city,37.62,55.75,,Moscow
        by-sea,2.35,48.85,,
        wrong,48.85,2.35,Germany,
        unfixed,0,0,,
        impossible,139.7,35.7,JP,"""
    problems = check_dataset(write("m.csv", table), images=False).problems
    assert {problem.id: problem.kind for problem in problems} == {
        "by-country": ProblemKind.SWAPPED,
        "by-city": ProblemKind.SWAPPED,
        "by-sea": ProblemKind.SWAPPED,
        "wrong": ProblemKind.WRONG_COUNTRY,
        "unfixed": ProblemKind.NO_POSITION,
        None: ProblemKind.BAD_ROW,
    }
    assert "row 12" in problems[0].detail and "swapped" in problems[0].detail


def test_check_passes_a_sound_real_dataset(geotell, shared_data):
    done = geotell("dataset", "check", shared_data / "photos/global-streetscapes")
    assert done.status == 0 and "Germany 19, Singapore 6" in done.out


def test_a_draw_depends_on_the_seed_and_not_on_the_order():
    samples = [Sample(str(number), Point(1, 2)) for number in range(200)]
    ids = {sample.id for sample in draw(samples, 30, 1)}
    assert len(ids) == 30
    assert ids == {sample.id for sample in draw(samples[::-1], 30, 1)}
    assert ids < {sample.id for sample in draw(samples, 60, 1)}
    assert ids != {sample.id for sample in draw(samples, 30, 2)}


def test_a_stratified_draw_keeps_each_countrys_share():
    stated = ["FR"] * 30 + ["France"] * 30 + ["NA"] * 28 + [None] * 12
    samples = [Sample(str(n), Point(35.7, 139.7), country=name) for n, name in enumerate(stated)]
    for seed in range(5):
        drawn = Counter(sample.country for sample in draw(samples, 10, seed, stratify=True))
        assert (drawn["FR"] + drawn["France"], drawn["NA"], drawn[None]) == (6, 3, 1)


def test_a_subset_elsewhere_keeps_its_images_and_columns(geotell, shared_data, tmp_path):
    source, out = shared_data / "photos/osv5m", tmp_path / "new/subset.csv"
    assert geotell("dataset", "sample", source, "-n", 9, "--seed", 3, "--out", out).status == 0
    whole, subset = {s.id: s for s in open_dataset(source).samples}, open_dataset(out)
    assert len(subset.samples) == 9 and subset.settings["subset"]["seed"] == 3
    for sample in subset.samples:
        assert subset.path_of(sample) == out.parent / "subset-images" / sample.id
        assert subset.read(sample) == (source / sample.id).read_bytes()
        assert (sample.position, sample.extra) == (
            whole[sample.id].position,
            whole[sample.id].extra,
        )


def test_a_subset_never_overwrites_another_table_or_comes_up_short(geotell, write, tmp_path):
    text = "file,lat,lon\na.jpg,1,2\nb.jpg,3,4\n"
    table = write("m.csv", text)
    assert geotell("dataset", "sample", table, "-n", 1, "--out", table).status == 2
    assert table.read_text() == text
    too_many = geotell("dataset", "sample", table, "--out", tmp_path / "s.csv")
    assert too_many.status == 2 and "300 from a dataset of 2" in too_many.err


def test_a_subset_reads_back_as_its_dataset_was_read(write, tmp_path):
    write("all/a.jpg", jpeg(scenery(1)))
    headings = "file,path,true_lat,true_lon,latitude,longitude,Ort,true_city"
    table = write("all/m.csv", f"{headings}\na.jpg,a.jpg,1,2,3,4,Lyon,Paris\n")
    sample_dataset(table, out := tmp_path / "new/s.csv", n=1, columns={"city": "Ort"})
    (sample,) = open_dataset(out).samples
    assert (sample.file, sample.position, sample.city) == ("s-images/a.jpg", Point(1, 2), "Lyon")
    assert (sample.extra["other_latitude"], sample.extra["other_true_city"]) == ("3", "Paris")
