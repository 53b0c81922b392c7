import io
import json
import shutil
import tarfile
import threading
import zipfile
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import polars as pl
import pytest
from PIL import Image

from geotell import Plan, Run, check_dataset, open_dataset, run, sample_dataset, split_dataset
from geotell.support.errors import InputError, PhotoError

COUNT = 6
COMMIT = "c0ffee" * 6 + "abcd"


def picture(number):
    file = io.BytesIO()
    Image.frombytes("L", (4, 5), sha1(bytes([number])).digest()).resize((64, 48)).save(file, "JPEG")
    return file.getvalue()


def row(number):
    """The latitude tells which picture belongs to a sample."""
    return {"latitude": 40.0 + number, "longitude": 35.0}


def assert_whole(dataset, numbers=range(COUNT)):
    assert sorted(round(s.position.lat - 40) for s in dataset.samples) == list(numbers)
    assert all(dataset.read(s) == picture(round(s.position.lat - 40)) for s in dataset.samples)


def write_parquet(path, numbers, name="{}.jpg"):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [{"image": {"bytes": picture(n), "path": name.format(n)}, **row(n)} for n in numbers]
    pl.DataFrame(rows).write_parquet(path, row_group_size=2)


def write_tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, content in members:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))


def members(numbers, key="k{}"):
    for n in numbers:
        yield f"{key.format(n)}.jpg", picture(n)
        yield f"{key.format(n)}.depth.png", picture(99)
        yield f"{key.format(n)}.json", json.dumps(row(n)).encode()


def parquet(root):
    write_parquet(root / "data/test-00000-of-00002.parquet", range(3))
    write_parquet(root / "data/test-00001-of-00002.parquet", range(3, COUNT))
    write_parquet(root / "data/train-00000-of-00001.parquet", [9])
    pl.DataFrame({"note": ["not a shard"]}).write_parquet(root / "about.parquet")


def webdataset(root):
    write_tar(root / "test/000.tar", members(range(3), "long" * 40 + "/é{}"))
    write_tar(root / "test/001.tar", members(range(3, COUNT)))
    write_tar(root / "train/000.tar", members([9]))


def imagefolder(root):
    for split, numbers in (("test", range(COUNT)), ("train", [9])):
        (root / split).mkdir(parents=True)
        for index, number in enumerate(numbers):
            (root / split / f"{index}.jpg").write_bytes(picture(number))
        rows = [{"file_name": f"{index}.jpg", **row(n)} for index, n in enumerate(numbers)]
        pl.DataFrame(rows).write_csv(root / split / "metadata.csv")


def osv5m(root):
    for split, numbers in (("test", range(COUNT)), ("train", [9])):
        (root / "images" / split).mkdir(parents=True)
        for n in numbers:
            with zipfile.ZipFile(root / f"images/{split}/0{n % 2}.zip", "a", 8) as zipped:
                zipped.writestr(f"0{n % 2}/{100 + n}.jpg", picture(n))
        pl.DataFrame([{"id": 100 + n, **row(n)} for n in numbers]).write_csv(root / f"{split}.csv")


@pytest.fixture(params=[parquet, webdataset, imagefolder, osv5m])
def root(request, tmp_path):
    request.param(tmp_path / "published")
    return tmp_path / "published"


def test_a_split_is_read_in_place(root):
    before = sorted(root.rglob("*"))
    assert_whole(open_dataset(root, split="test"))
    assert_whole(open_dataset(root, split="Train"), [9])
    assert sorted(root.rglob("*")) == before
    with pytest.raises(InputError, match=r"no split 'dev'. It has: test, train"):
        open_dataset(root, split="dev")
    if not (root / "test.csv").exists():
        with pytest.raises(InputError, match=r"test, train. Choose one with --split"):
            open_dataset(root)


def test_a_subset_and_a_split_stand_alone(root, tmp_path):
    assert not [p for p in check_dataset(root, split="test").problems if p.kind != "swapped"]
    sample_dataset(root, tmp_path / "here/all.csv", split="test", n=COUNT)
    parts = split_dataset(root, tmp_path / "here", split="test", test=0.5)
    shutil.rmtree(root)
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert_whole(open_dataset(moved / "all.csv"))
    assert_whole(
        open_dataset(moved, split="test"), [round(s.position.lat - 40) for s in parts.test]
    )


def test_a_run_resumes_and_finds_its_photos_after_a_move(root, tmp_path):
    out = tmp_path / "run"
    for limit in (2, None):
        assert not run(Plan(root, "baseline:constant", out, split="test", limit=limit)).errors
    ids = [sample.id for sample in open_dataset(root, split="test").samples]
    with Run.open(out, dataset=root.rename(tmp_path / "elsewhere")) as stored:
        assert len(stored.attempts()) == COUNT
        assert [stored.photos.read(stored.sample(i)) for i in ids] == [*map(picture, range(COUNT))]


@pytest.mark.parametrize(
    ("name", "first"), [("a|{}.jpg", "a_0.jpg"), ("x.jpg", "s-0"), ("", "s-0")]
)
def test_rows_without_ids_get_ones_that_differ(tmp_path, name, first):
    write_parquet(tmp_path / "s.parquet", range(40), name)
    assert_whole(dataset := open_dataset(tmp_path / "s.parquet"), range(40))
    assert dataset.samples[0].id == first


def test_a_column_of_bare_bytes_is_chosen_by_name(tmp_path):
    rows = [{"id": n, "front": picture(n), "back": picture(50), **row(n)} for n in range(COUNT)]
    pl.DataFrame(rows).write_parquet(path := tmp_path / "views.parquet")
    with pytest.raises(InputError, match=r"front, back. Choose one with --column file="):
        open_dataset(path)
    assert_whole(open_dataset(path, columns={"file": "front"}))
    shutil.copy(path, tmp_path / "more.parquet")
    with pytest.raises(InputError, match="two samples with one id"):
        open_dataset(tmp_path, columns={"file": "front"})


@pytest.mark.parametrize("key", ["../../escape{}", "{tmp}/escape{{}}", "..\\escape{}"])
def test_member_names_never_become_paths(tmp_path, key):
    key = key.format(tmp=tmp_path) if "tmp" in key else key
    write_tar(tar := tmp_path / "a/b/s.tar", members(range(COUNT), key))
    sample_dataset(tar, tmp_path / "a/out/all.csv", n=COUNT)
    assert_whole(open_dataset(tmp_path / "a/out/all.csv"))
    assert not list(tmp_path.rglob("*escape*"))


def test_a_rewritten_tar_never_gives_another_samples_picture(tmp_path):
    write_tar(tar := tmp_path / "s.tar", members([0, 1]))
    dataset = open_dataset(tar)
    write_tar(tar, members([1, 0]))
    with pytest.raises(PhotoError, match="has changed"):
        dataset.read(dataset.samples[0])


@pytest.mark.parametrize("name", ["data/test-00001-of-00002.parquet", "test/001.tar"])
def test_a_shard_that_was_cut_short_is_named(tmp_path, name):
    (parquet if "parquet" in name else webdataset)(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:700])
    with pytest.raises(InputError, match=name):
        open_dataset(tmp_path, split="test")


@pytest.mark.parametrize("name", ["all.csv", "test_and_train.csv"])
def test_one_table_may_hold_every_split(tmp_path, name):
    (tmp_path / name).write_text("id,lat,lon,Split\na,1,2,train\nb,3,4,TEST\n")
    assert [sample.id for sample in open_dataset(tmp_path, split="test").samples] == ["b"]


def test_a_table_cannot_make_a_subset_copy_other_files(tmp_path, caplog):
    (tmp_path / "secret.jpg").write_text("not a picture")
    (tmp_path / "all.csv").write_text("file,lat,lon\nsecret.jpg,1,2\n")
    sample_dataset(tmp_path / "all.csv", tmp_path / "out/one.csv", n=1)
    assert not (tmp_path / "out/one-images").exists() and "not copied" in caplog.text


def test_a_generator_keeps_only_the_drawn_pictures_in_its_run(tmp_path):
    def rows():
        return ({"photo": picture(n), **row(n)} for n in range(COUNT))

    assert_whole(open_dataset(rows()))
    for limit in (2, 3):
        assert not run(Plan(rows(), "baseline:constant", tmp_path, limit=limit)).errors
    assert len(list((tmp_path / "photos").iterdir())) == 3
    with Run.open(tmp_path) as stored:
        samples = [stored.sample(id_) for id_ in stored.attempts()["id"]]
        assert stored.photos.source == tmp_path / "photos"
        assert all(stored.photos.read(s) == picture(round(s.position.lat - 40)) for s in samples)


def test_a_pil_image_keeps_its_pixels():
    image = Image.open(io.BytesIO(picture(1)))
    dataset = open_dataset([{"image": image, **row(1)}])
    assert Image.open(io.BytesIO(dataset.read(dataset.samples[0]))).tobytes() == image.tobytes()


@pytest.mark.slow
def test_a_hugging_face_dataset_keeps_its_bytes():
    datasets = pytest.importorskip("datasets")
    rows = [{"image": {"bytes": picture(n), "path": f"{n}.jpg"}, **row(n)} for n in range(COUNT)]
    whole = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())
    dataset = open_dataset(
        datasets.DatasetDict(test=whole.select([4, 1]), train=whole), split="test"
    )
    assert [sample.id for sample in dataset.samples] == ["4.jpg", "1.jpg"]
    assert_whole(dataset, [1, 4])
    assert_whole(open_dataset(whole.to_iterable_dataset()))


@pytest.fixture
def hub(root, tmp_path, monkeypatch):
    """Serves `root` as owner/name, and gives the list of the files that were downloaded."""
    files = {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}
    tree = [{"type": "file", "path": n, "size": len(b), "oid": "0"} for n, b in files.items()]
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            name = path.partition(f"/resolve/{COMMIT}/")[2]
            facts = tree if "/tree/" in path else {"id": "owner/name", "sha": COMMIT}
            body = files[name] if name else json.dumps(facts).encode()
            self.send_response(200 if "/owner/name" in path else 404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                sent.extend([name] if name else [])
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "dummy")
        yield sent
        server.shutdown()


def test_the_hub_sends_one_split_and_only_the_drawn_loose_pictures(hub, tmp_path):
    address = "hf://datasets/owner/name"
    assert not run(
        Plan(address, "baseline:constant", tmp_path / "run", split="test", limit=2)
    ).errors
    assert hub and not [name for name in hub if "train" in name]
    assert sum(name.endswith(".jpg") for name in hub) in (0, 2)
    with Run.open(tmp_path / "run") as stored:
        assert all(map(stored.photo_path, stored.attempts()["id"]))
        assert stored.dataset.settings["hub"]["commit"] == COMMIT
    assert_whole(open_dataset(address, split="test"))
    assert len(hub) == len(set(hub))
    with pytest.raises(InputError, match="does not exist, or is private"):
        open_dataset("hf://datasets/owner/other")
