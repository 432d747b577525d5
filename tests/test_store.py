"""The store gives back what was put in, or nothing."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from command import vidtag
from hypothesis import given
from hypothesis import strategies as st

from vidtag import store as store_module
from vidtag.errors import VidtagError
from vidtag.store import KEYFRAMES, Store

texts = st.text(max_size=3) | st.sampled_from(["1", "1.0", "01", "' OR 1 --"])
keys = st.tuples(texts, texts, texts)


def key(number):
    return str(number), KEYFRAMES, "v1"


def filled(count=40, size=3000):
    entries = {key(number): bytes([number]) * size for number in range(count)}
    Store().put(entries)
    return entries


@given(st.lists(st.dictionaries(keys, st.binary(max_size=9), max_size=4), max_size=3), keys)
def test_it_behaves_as_a_dictionary(batches, other):
    store, expected = Store(), {}
    store.clear()
    for batch in batches:
        store.put(batch)
        expected |= batch
    asked = [*expected, other]
    assert store.get(asked) == [expected.get(each) for each in asked]
    assert store.has(asked) == [each in expected for each in asked]


@given(st.floats(0, 1, exclude_max=True), st.sampled_from([b"\xff", b"\0" * 5000, b"junk" * 30, None]))
def test_damage_anywhere_gives_no_wrong_entry_and_is_mended(where, junk):
    store = Store()
    store.clear()
    entries = filled()
    with store.file.open("r+b") as file:
        file.seek(int(where**3 * store.file.stat().st_size))  # the structure is mostly near the start
        file.write(junk) if junk else file.truncate()
    assert all(
        found in (None, entries[each]) for each, found in zip(entries, store.get([*entries]), strict=True)
    )
    store.put(entries)
    assert store.get([*entries]) == [*entries.values()]


def test_a_damaged_entry_costs_only_itself():
    entries, store = filled(), Store()
    store.file.write_bytes(store.file.read_bytes().replace(bytes([7]) * 100, bytes([8]) * 100, 1))
    assert [each for each, found in zip(entries, store.get([*entries]), strict=True) if not found] == [key(7)]


def test_past_the_limit_the_least_recently_used_go(monkeypatch, caplog):
    monkeypatch.setenv("VIDTAG_CACHE_GB", "0.001")
    store = Store()
    for number in range(30):
        store.put({key(number): bytes(100_000)})
        store.get([key(0)])
    kept = [number for number in range(30) if store.has([key(number)])[0]]
    assert kept == [0, *range(31 - len(kept), 30)]
    assert len(kept) >= 7
    assert store.file.stat().st_size <= 1e6
    assert caplog.text.count("VIDTAG_CACHE_GB") == 1


@pytest.mark.parametrize("limit", ["lots", "0", "-1", "nan"])
def test_a_limit_that_is_no_size(monkeypatch, limit):
    monkeypatch.setenv("VIDTAG_CACHE_GB", limit)
    with pytest.raises(VidtagError, match="VIDTAG_CACHE_GB must be a number"):
        Store()


def test_a_writer_that_is_killed_leaves_all_or_nothing():
    entries = filled()
    script = """
import os
from vidtag.store import Store
class Fatal(dict):
    def items(self):
        yield from (((str(n), "keyframes", "v1"), bytes(200_000)) for n in range(30))
        os._exit(9)
Store().put(Fatal(any=b""))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert Store().get([*entries]) == [*entries.values()]


def test_writers_and_cache_clear_at_once():
    script = """
import sys
from vidtag.store import Store
store = Store()
for n in range(150):
    store.put({(sys.argv[1], str(n), ""): bytes([n]) * 5000})
    assert store.get([(sys.argv[1], str(n), "")])[0] in (None, bytes([n]) * 5000)
"""
    runs = [subprocess.Popen([sys.executable, "-c", script, name], stderr=subprocess.PIPE) for name in "ab"]
    while any(run.poll() is None for run in runs):
        Store().clear()
        time.sleep(0.05)
    assert [(run.communicate()[1], run.returncode) for run in runs] == [(b"", 0)] * 2


def test_a_store_that_stays_locked_is_waited_for_once(monkeypatch, caplog):
    monkeypatch.setattr(store_module, "_LOCK_SECONDS", 0.1)
    entries, store = filled(), Store()
    with closing(sqlite3.connect(store.file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert store.get([key(1)]) == [None]
        monkeypatch.setattr(store_module, "_LOCK_SECONDS", 3600)
        store.put({key(99): b"new"})
    assert "locked" in caplog.text
    assert store.get([*entries]) == [*entries.values()]


def test_info_shows_true_disk_use_and_clear_removes_only_the_cache(cache_folder):
    filled(count=20, size=100_000)
    (old := cache_folder / "vidtag-bags" / "00").mkdir(parents=True)
    for number in range(300):
        (old / str(number)).write_text("small files take a block each")
    used = 512 * sum(path.stat().st_blocks for path in cache_folder.glob("*/**/*"))
    (cache_folder / "mine.txt").write_text("keep")
    assert f"videos  20\nsize    {used / 1e6:.1f} MB" in vidtag("cache", "info").stdout
    vidtag("cache", "clear")
    left = {path.name: path.stat().st_size for path in cache_folder.rglob("*") if path.is_file()}
    assert left == {"mine.txt": 4, "store.sqlite": 0}


def test_only_the_owner_can_read_it(cache_folder):
    filled()
    paths = [cache_folder, *cache_folder.rglob("*")]
    assert any(path.is_file() for path in paths)
    assert not [path for path in paths if path.stat().st_mode & 0o077]


def test_a_cache_that_cannot_be_opened_is_not_cleared_in_silence():
    Store().file.mkdir(parents=True)
    assert "store.sqlite" in vidtag("cache", "clear", status=2).stderr
