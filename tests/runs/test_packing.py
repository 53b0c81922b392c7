import hashlib
import json
import shutil

import polars as pl
import pytest

from geotell import Run
from tests.released.scenario import unpack
from tests.support.model_servers import ModelServer, Say


def scores(geotell, run):
    finished = geotell("score", run, "--json", "--by", "continent")
    assert finished.status == 0, finished.err
    return json.loads(finished.out)


def all_text(pack):
    tables = [pl.read_parquet(path).write_ndjson() for path in pack.glob("[as]*.parquet")]
    return "".join([*tables, (pack / "run.json").read_text(), (pack / "README.md").read_text()])


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--with-photos",)])
def test_a_pack_scores_the_same_elsewhere(geotell, exported, tmp_path, flags):
    root = unpack(tmp_path / "a folder")
    expected, rows = scores(geotell, root / "mixed"), exported(root / "mixed")
    digest = hashlib.sha256((root / "photos/drawn-01.jpg").read_bytes()).hexdigest()
    assert geotell("pack", root / "mixed", "--out", tmp_path / "pack", *flags).status == 0
    shutil.rmtree(root)
    pack = (tmp_path / "pack").rename(tmp_path / "elsewhere")
    assert scores(geotell, pack) == expected
    assert [row | {"file": ""} for row in exported(pack)] == [row | {"file": ""} for row in rows]
    assert digest in pl.read_parquet(pack / "pictures.parquet")["sha256"]
    assert tmp_path.name not in all_text(pack) and "a folder" not in all_text(pack)
    assert geotell("report", pack, "--out", tmp_path / "a.html").status == 0
    assert ("data:image/jpeg" in (tmp_path / "a.html").read_text("utf-8")) == bool(flags)


def test_no_path_is_left_in_ids_columns_or_errors(geotell, ask, manifest, write, out, tmp_path):
    files = [manifest.parent / "0.jpg", manifest.parent / "gone.jpg"]
    lines = [f"{file},1,2,/srv/some one/{file.name},https://example.org/a/b" for file in files]
    dataset = write("lists/m.csv", "\n".join(["file,lat,lon,raw,link", *lines]))
    with ModelServer(Say()) as server:
        assert ask(server, dataset=dataset).status == 1
    pack = tmp_path / "pack"
    assert "missing" in geotell("pack", out, "--out", pack, "--with-photos").err
    assert not list(tmp_path.glob("*pack*"))
    assert geotell("pack", out, "--out", pack).status == 0
    assert not any(word in all_text(pack) for word in (tmp_path.name, "/srv", "some one"))
    with Run.open(pack) as run:
        assert run.samples().select("id", "link").row(0) == ("0.jpg", "https://example.org/a/b")
        assert run.transcript_of("openai-compatible:m", "0.jpg")
    assert scores(geotell, pack) == scores(geotell, out)


def test_a_pack_is_never_overwritten_and_merges_into_a_run(geotell, manifest, out, tmp_path):
    pack, models = tmp_path / "pack", ("-m", "baseline:constant", "-m", "baseline:random-city")
    geotell("run", manifest, *models, "--out", out)
    assert "6 attempts" in geotell("pack", out, "--out", pack, "--setup", models[1]).out
    assert "not empty" in geotell("pack", out, "--out", pack).err
    assert "is a pack" in geotell("run", manifest, *models, "--out", pack).err
    assert geotell("merge", pack, "--out", tmp_path / "mine").status == 0
    assert scores(geotell, tmp_path / "mine") == scores(geotell, pack)
    for name, damage in (("samples.parquet", "PAR1"), ("run.json", "[]"), ("run.json", "{")):
        (pack / name).write_text(damage)
        finished = geotell("score", pack)
        assert finished.status == 2 and "damaged pack" in finished.err
