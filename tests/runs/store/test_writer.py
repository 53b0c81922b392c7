import hashlib
import shutil

import polars as pl
import pytest

import geotell
from geotell import Run
from geotell.messages import Reply, Transcript
from geotell.models.locator import Price
from geotell.runs.store import rows
from geotell.runs.store.managing import remove_setups
from geotell.runs.store.records import Setup
from geotell.runs.store.writer import RunWriter, writing
from tests.support.hosted import attempts_of, picture, write_dataset


def raising(error):
    def read_reply(*_, **__):
        raise error

    return read_reply


def test_a_fault_in_the_reader_loses_no_reply(store, exported, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(rows, "read_reply", raising(KeyError("ſ")))
        run = store(samples=[0, 1])
    assert caplog.text.count("A fault in geotell") == 1
    assert [(row["outcome"], row["reply"][:5]) for row in exported()] == [
        ("no_answer", "Pines")
    ] * 2
    assert geotell.reparse(run) == 2
    assert [(row["outcome"], row["error"]) for row in exported()] == [("answered", None)] * 2


def test_a_reply_that_was_being_read_at_a_stop_is_read_later(store, out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rows, "read_reply", raising(KeyboardInterrupt()))
        store(samples=[3])
    assert attempts_of(out).is_empty()
    with writing(out) as writer:
        assert writer.attempts().select("id", "outcome").rows() == [("3", "answered")]


@pytest.mark.parametrize("count", [2**64, 2**63 - 1, -5])
def test_a_token_count_that_cannot_be_true_is_unknown(store, count):
    run = store(reply=Reply("1.5° N, 20° E", input_tokens=count, output_tokens=7, cost=count / 1e6))
    kept = attempts_of(run).select("outcome", "input_tokens", "output_tokens", "cost")
    assert kept.row(0) == ("answered", None, 7, None)


def test_repeats_are_kept_apart_and_each_replaces_only_its_own_error(store, out):
    store(samples=[0], repeat=1, error="Overloaded.")
    store(samples=[0], repeat=2, error="Overloaded.")
    store(samples=[0])
    store(samples=[0], repeat=2)
    found = attempts_of(out).select("repeat", "outcome").rows()
    assert found == [(0, "answered"), (1, "error"), (2, "answered")]


def test_a_picture_is_kept_once_and_goes_with_its_last_transcript(store, out, exported):
    name = hashlib.sha256(picture().data).hexdigest()
    messages = [{"role": "user", "parts": [{"type": "picture", "sha256": name}]}]
    for setup in ("a", "b"):
        store(setup=Setup(setup, "m"), transcript=Transcript(messages, {name: picture()}))
    assert [row["transcript"] for row in exported()] == [messages] * 12
    for setup in ("a", "b"):
        with geotell.Run.open(out) as run:
            assert run.picture(name).data == picture().data
            assert run.transcript_of(setup, "2") == messages
            assert run.db.execute("SELECT count(*) FROM pictures").fetchone() == (1,)
        remove_setups(out, setup, discard_paid=True)
    with geotell.Run.open(out) as run:
        assert run.picture(name) is None


def test_what_had_no_price_is_paid_for_once(store, out):
    reply = Reply("1.5, 20", input_tokens=1000, output_tokens=100)
    store(samples=[0], reply=reply, seconds=1.0)
    store(samples=[1], reply=reply, setup=Setup("m +crop", "m", defence="crop"))
    store(samples=[0], reply=reply, setup=Setup("other", "other"), seconds=1.0)
    with writing(out) as writer:
        before = writer.spent("attempts")
        writer.pay_later("attempts", "m", reply)
        for _ in range(2):
            writer.price_earlier("attempts", "m", ["m"], Price(1000, 10_000))
            assert writer.spent("attempts") - before == pytest.approx(2 + 1 + 2)
    assert attempts_of(out)["cost"].to_list() == pytest.approx([2, 1, None])


def test_versions_are_recorded_and_an_upgrade_adds_one(store, out, monkeypatch):
    store(samples=[0])
    monkeypatch.setattr("geotell.runs.store.writer.__version__", "99.0")
    store(samples=[1])
    with geotell.Run.open(out) as run:
        versions = run.versions()
    assert versions["geotell"] == [geotell.__version__, "99.0"]
    assert len(versions["pydantic-ai-slim"]) == 1


def photo_of(run, **options):
    with geotell.Run.open(run, **options) as opened:
        return opened.photo_path("2")


def test_a_run_moved_with_its_dataset_finds_its_photos(store, tmp_path):
    manifest = write_dataset(tmp_path / "old" / "data" / "photos", 6)
    store(tmp_path / "old" / "runs" / "first", dataset=manifest)
    new = (tmp_path / "old").rename(tmp_path / "new")
    # Other photos under the old names must not be taken for the run's.
    for path in write_dataset(manifest.parent, 6).parent.glob("*.jpg"):
        path.write_bytes(b"another photo")
    assert photo_of(new / "runs" / "first") == new / "data" / "photos" / "2.jpg"


def test_photos_that_moved_elsewhere_can_be_pointed_at(store, manifest, tmp_path):
    run, moved = store(), shutil.move(manifest.parent, tmp_path / "elsewhere")
    assert photo_of(run) is None
    for place in (moved, str(moved / "manifest.csv")):
        assert photo_of(run, dataset=place) == moved / "2.jpg"
    with pytest.raises(geotell.InputError, match="does not hold this run's photos"):
        photo_of(run, dataset=run)


@pytest.mark.parametrize(
    "call", [lambda run: geotell.reparse(None), lambda run: geotell.export(run, 7)]
)
def test_what_is_no_path_is_bad_input(store, call):
    with pytest.raises(geotell.InputError, match="path"):
        call(store(samples=[0]))


def test_columns_are_only_ever_added(geotell, write, manifest, out, tmp_path):
    header, *lines = manifest.read_text().splitlines()

    def table(name, headings="", cells=""):
        return write(name, "\n".join([header + headings, *(line + cells for line in lines)]))

    def stored():
        with Run.open(out) as run:
            assert run.photo_path("0") == manifest.parent / "0.jpg"
            return run.samples().select("true_city", "light", pl.col("^size$")).unique().rows()

    full = table("photos/full.csv", ",city,light", ",Lagos,0.50")
    assert geotell("run", full, "-m", "baseline:constant", "--out", out).status == 0
    assert geotell("run", manifest, "-m", "baseline:random-city", "--out", out).status == 0
    guesses = write("guesses.csv", "id,lat,lon\n0,1,2\n")

    def bring(truth):
        return geotell("import", truth, guesses, "-m", "g", "--out", out)

    assert bring(table("far/bare.csv", ",light", ",")).status == 0
    assert stored() == [("Lagos", "0.50")]
    assert bring(table("far/more.csv", ",light,size", ",0.5,big")).status == 0
    for headings, cells in ((",light", ",0.7"), (",city", ",Abuja")):
        changed = table("far/changed.csv", headings, cells)
        assert f"not '{cells[1:]}'" in bring(changed).err
        other = tmp_path / f"other{cells}"
        geotell("import", changed, guesses, "-m", "h", "--out", other)
        assert "disagrees" in geotell("merge", other, "--out", out).err
    assert stored() == [("Lagos", "0.5", "big")]


def test_raw_responses_follow_a_merge_and_go_with_their_setup(store, out, tmp_path):
    with writing(store(samples=[0])) as writer:
        for body in (b"first \xe9", b"second"):
            writer.keep_response("m", "0", 0, body)
    for _ in range(2):
        geotell.merge([out], tmp_path / "both")
    with Run.open(tmp_path / "both") as run:
        assert run.responses("m", "0") == [b"first \xe9", b"second"]
    remove_setups(out, "m", discard_paid=True)
    with Run.open(out) as run:
        assert not run.db.execute("SELECT * FROM responses").fetchall()


def test_a_full_disk_in_a_merge_names_the_run_that_is_written(store, out, tmp_path, monkeypatch):
    source, opened = store(tmp_path / "source", words="Pines. " * 9000), RunWriter.__init__

    def on_a_small_disk(writer, folder, db):
        opened(writer, folder, db)
        db.execute("PRAGMA max_page_count = 1")

    monkeypatch.setattr(RunWriter, "__init__", on_a_small_disk)
    with pytest.raises(geotell.GeotellError, match=f"run in {out}: .* full"):
        geotell.merge([source], out)
    assert not out.exists()
