import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import geotell
from geotell.runs.store.writer import writing
from tests.released import scenario

NOBODY = 65534
# A tiny cache makes SQLite write part of the migration to disk before the kill.
KILLED_MIGRATION = """
import os, signal, sqlite3, sys
from geotell.runs.store import database

def connect(*arguments, plain=sqlite3.connect, **options):
    db = plain(*arguments, **options)
    db.execute("PRAGMA cache_size = 1")
    db.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), signal.SIGKILL))
    return db

sqlite3.connect = connect
database.connect(database.Path(sys.argv[1]), writing=True)
"""


@pytest.fixture
def old(tmp_path):
    return scenario.unpack(tmp_path / "then") / "mixed"


def sql(run, statement):
    with closing(sqlite3.connect(run / "run.sqlite")) as db, db:
        return db.execute(statement).fetchall()


def contents(folder):
    with geotell.Run.open(folder) as run:
        attempts = run.attempts()
        texts = run.details(attempts["attempt"])
        return attempts.rows(), texts, run.setups(), run.spent("attempts"), run.versions()


def upgrade(run):
    with writing(run, create=True):
        pass


def test_a_run_reads_the_same_before_and_after_and_matches_a_new_one(old, tmp_path):
    before = contents(old)
    assert sql(old, "PRAGMA user_version") == [(1,)] and before[-1] == {"geotell": ["0.1.0"]}
    upgrade(old)
    upgrade(tmp_path / "new")
    assert sql(old, "PRAGMA user_version") == [(3,)] and contents(old) == before
    assert sql(old, "PRAGMA foreign_key_check") == []
    columns = "SELECT s.name, c.* FROM sqlite_master s, pragma_table_info(s.name) c ORDER BY 1, 2"
    assert sql(old, columns) == sql(tmp_path / "new", columns)


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["ALTER TABLE new_attempts", "COMMIT"])
def test_a_kill_in_the_middle_leaves_the_old_run_whole(old, statement):
    before = contents(old)
    killed = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, old, statement])
    assert killed.returncode == -signal.SIGKILL
    assert (old / "run.sqlite-wal").stat().st_size > 0
    assert contents(old) == before and sql(old, "PRAGMA user_version") == [(1,)]
    upgrade(old)
    assert contents(old) == before and sql(old, "PRAGMA user_version") == [(3,)]


def test_a_refused_tool_call_of_format_1_is_no_longer_counted(old):
    sql(
        old,
        'UPDATE texts SET tool_log = replace(tool_log, \'"result": "\', \'"result": "Not run: \')',
    )
    for _ in ("as it is", "upgraded"):
        with geotell.Run.open(old) as run:
            attempts = run.attempts()
            calls = [c for d in run.details(attempts["attempt"]).values() for c in d.tool_log]
        assert calls and not any(call.ran for call in calls) and attempts["tool_calls"].sum() == 0
        upgrade(old)


@contextmanager
def read_only(run):
    """A copy that cannot be written, not even by root."""
    with tempfile.TemporaryDirectory() as name:
        copy = shutil.copytree(run, Path(name) / "run")
        for path in (*copy.iterdir(), copy, copy.parent):
            path.chmod(0o555)
        user = os.getuid()
        if user == 0:
            os.setresuid(NOBODY, NOBODY, 0)
        try:
            assert not os.access(copy, os.W_OK)
            yield copy
        finally:
            os.setresuid(user, user, user)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_format_1_is_read_on_a_read_only_disk(old, journal):
    sql(old, f"PRAGMA journal_mode = {journal}")
    before = contents(old)
    with read_only(old) as copy:
        assert contents(copy) == before
        with pytest.raises((geotell.GeotellError, PermissionError)):
            upgrade(copy)


def test_another_parsers_readings_and_labels_are_never_used(store, out):
    store()
    geotell.label_cues(out)
    right = contents(out)
    sql(out, "UPDATE attempts SET lat = -80, km = 9000, geoscore = 12, cues = 'sky'")
    sql(out, "UPDATE texts SET cue_evidence = '[]'")
    assert contents(out) != right
    sql(out, "UPDATE meta SET value = '\"0.2+abc\"' WHERE name = 'parser'")
    stored = (out / "run.sqlite").read_bytes()
    with read_only(out) as copy:
        assert contents(copy) == right
    assert contents(out) == right and (out / "run.sqlite").read_bytes() == stored
    upgrade(out)
    assert sql(out, "SELECT DISTINCT lat > 0, cues FROM attempts") == [(1, "vegetation_type")]


def test_a_null_that_format_2_stored_as_a_miss_is_an_error_only_if_it_was_imported(tmp_path):
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db:
        db.executescript((Path(scenario.__file__).parent / "run_2.sql").read_text())
    sql(tmp_path, "UPDATE texts SET reply = '' WHERE attempt = 1")
    for settings, outcome in (("{}", "no_answer"), ('{"imported": "replies"}', "error")):
        sql(tmp_path, f"UPDATE setups SET settings = '{settings}'")
        with geotell.Run.open(tmp_path) as run:
            assert run.attempts().filter(attempt=1)["outcome"].item() == outcome
