"""Whole libraries: nothing is done twice, and no result comes from a file that has changed."""

import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path

import films
import numpy as np
import pytest
import tiny_encoder
import xxhash
from command import VIDTAG, json_lines, vidtag

from vidtag import features
from vidtag.bags import Bag, Timeline, Track
from vidtag.extraction import bag_maker, settings
from vidtag.extraction.batch import extract
from vidtag.extraction.cache import Cache, digests, stamp_of, stored, thumbnails
from vidtag.extraction.settings import Resources
from vidtag.extraction.workers import LocalWorkers
from vidtag.stamps import Stamp
from vidtag.store import KEYFRAMES, Store

VIDEO = Path("videos/red-blue.mp4")


class Calls(list):
    """What workers were asked to do. `alter(function, arguments, result)` may change their answers."""

    def alter(self, function, arguments, result):
        return result

    def take(self):
        taken, self[:] = self[:], []
        return taken


@pytest.fixture
def calls(monkeypatch):
    """Each is a file's name and the tracks or edges asked for. Files count as settled at once."""
    calls, run = Calls(), LocalWorkers.run

    def recording(self, function, path, *arguments):
        calls.append((path.name, *(arguments[0].features.names if function == "make_bag" else arguments[1])))
        return calls.alter(function, arguments, run(self, function, path, *arguments))

    monkeypatch.setattr(LocalWorkers, "run", recording)
    monkeypatch.setattr(Stamp, "is_settled", lambda self: True)
    return calls


def bag_of(path=VIDEO, spec="moments", cache=True, **options):
    (bag,) = extract([Path(path)], features.choose(spec), Resources(cache=cache), **options)
    return bag


def assert_same(first, second):
    np.testing.assert_equal(asdict(first), asdict(second))


def test_a_moved_or_renamed_video_is_not_decoded_again(library, calls, monkeypatch):
    fresh = bag_of(thumbnails=True)
    assert fresh.digest == xxhash.xxh3_128_hexdigest(VIDEO.read_bytes())
    library.rename("moved")
    with monkeypatch.context() as patch:
        patch.delattr(LocalWorkers, "digest")  # nor even opened
        assert_same(fresh, bag_of("moved/red-blue.mp4", thumbnails=True))
    assert_same(fresh, bag_of(Path("moved/red-blue.mp4").rename("other.mp4"), thumbnails=True))
    assert calls == [("red-blue.mp4", "moments")]


def test_an_edit_is_noticed_at_the_same_size_and_modification_time(tmp_path, calls):
    red, blue = (films.write(tmp_path / f"{c}.y4m", films.shot(c, 9), "rawvideo") for c in ("red", "blue"))
    before, status = bag_of(red), red.stat()
    assert status.st_size == blue.stat().st_size
    time.sleep(0.02)
    red.write_bytes(blue.read_bytes())
    os.utime(red, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not np.array_equal(bag_of(red).tracks["moments"].vectors, before.tracks["moments"].vectors)


@pytest.mark.parametrize("read", [bag_of, lambda: digests([VIDEO], Resources())])
def test_the_hash_of_a_video_that_was_just_written_is_not_remembered(library, monkeypatch, read):
    """Another write within the same tick of the file system's clock would go unnoticed."""
    stamp = stamp_of(VIDEO)
    for seconds_since, is_remembered in ((1, False), (3, True)):
        monkeypatch.setattr(time, "time_ns", lambda seconds=seconds_since: stamp.changed_ns + seconds * 10**9)
        read()
        assert Store().has([stamp.key]) == [is_remembered]


def test_one_more_track_is_computed_alone_and_as_from_nothing(library, calls):
    bag_of(spec="histogram")
    added = bag_of(spec="moments+histogram")
    assert list(bag_of(spec="moments").tracks) == ["moments"]
    assert calls == [(VIDEO.name, "histogram"), (VIDEO.name, "moments")]
    assert_same(added, bag_of(spec="moments+histogram", cache=False))
    assert list(added.tracks) == ["moments", "histogram"]


def test_a_track_with_its_own_timeline_is_added_without_choosing_keyframes_again(library, faults):
    bag_of()
    added = bag_of(spec="moments+motion")
    assert faults.decoded() == [VIDEO.name]
    assert list(added.tracks) == ["moments", "motion"]
    assert_same(added, bag_of(spec="moments+motion", cache=False))


def test_a_track_that_a_video_lacks_is_not_sought_again(library, calls):
    calls.alter = lambda function, arguments, bag: replace(bag, tracks={})
    assert bag_of().tracks == bag_of().tracks == {}
    assert len(calls) == 1


def test_a_track_keeps_its_own_timeline():
    timeline = Timeline(np.array([1.0, 2.0]), np.array([[0.0, 2.0], [1.0, 3.0]]), np.array([1, 0]))
    track = Track(np.arange(6, dtype=np.float16).reshape(3, 2).T, timeline)
    bag = Bag(
        "partial", "cut off", "abc", np.float32(3), recorded="2020-01-02T03:04:05", tracks={"moments": track}
    )
    cache = Cache(settings.Recipe(features.choose("moments")))
    cache.store.put(cache.entries(bag, [KEYFRAMES, "moments"]))
    assert_same(cache.get(["abc"])[0].bag, bag)


def test_tracks_of_other_keyframes_are_never_mixed(library, calls):
    bag_of(spec="histogram+tamura")
    calls.alter = lambda function, arguments, bag: replace(bag, duration=9.0)  # as another FFmpeg might
    assert bag_of(spec="moments+histogram").duration == 9
    assert calls.take()[1:] == [(VIDEO.name, "moments"), (VIDEO.name, "moments", "histogram")]
    bag_of(spec="classic")
    assert calls == [(VIDEO.name, "tamura")]


def test_versions_share_the_store(library, calls, monkeypatch):
    for version in (1, 2, 1, 2):
        monkeypatch.setattr(settings, "KEYFRAME_VERSION", version)
        bag_of()
    assert len(calls) == 2


def test_no_cache_neither_reads_nor_writes(library, calls, cache_folder):
    bag_of(cache=False)
    assert not cache_folder.exists()
    bag_of()
    bag_of(cache=False)
    assert len(calls) == 3


def test_stored_bags_and_thumbnails_come_apart_and_without_work(library, calls):
    bag = bag_of()
    assert bag.thumbnails == ()
    found = stored([library / "blue-red.mp4", VIDEO, Path("gone.mp4")], features.choose("moments"))
    assert [each is None for each in found] == [True, False, True]
    assert_same(found[1], bag)
    assert stored([VIDEO], features.choose("classic")) == [None]
    assert thumbnails(bag.digest) == bag_of(thumbnails=True).thumbnails
    assert len(thumbnails(bag.digest)) == len(bag.keyframes.times)
    assert thumbnails("unknown") == ()
    assert digests([VIDEO, library, Path("gone.mp4")], Resources()) == [bag.digest, None, None]
    assert len(calls) == 1


def test_only_the_edges_that_are_asked_for_are_located_and_only_once(library, calls, monkeypatch):
    monkeypatch.setattr(bag_maker, "rough_edges", lambda bag, edges: [edge for edge in edges if edge])
    calls.alter = lambda function, arguments, result: (
        result if function == "make_bag" else {edge: edge + 0.125 for edge in arguments[1]}
    )
    assert bag_of(edges=lambda bag: [0, 0.5, 0.5]).located == {0: 0, 0.5: 0.625}
    assert bag_of(edges=lambda bag: [1, 0.5]).located == {0.5: 0.625, 1: 1.125}
    assert bag_of(edges=lambda bag: [1]).located == {1: 1.125}
    assert bag_of().located == stored([VIDEO], features.choose("moments"))[0].located == {}
    assert calls == [(VIDEO.name, "moments"), (VIDEO.name, 0.5), (VIDEO.name, 1)]


@pytest.mark.parametrize("damaged", ["keyframes", "moments", "thumbnails", "the file"])
def test_a_damaged_entry_is_made_again(library, calls, damaged):
    fresh, store = bag_of(thumbnails=True), Store()
    if damaged == "the file":
        store.file.write_bytes(store.file.read_bytes()[:5000])
    else:
        spoil = "UPDATE contents SET data = data || 'x' WHERE id IN (SELECT id FROM entries WHERE name = ?)"
        store._transact(lambda database: database.execute(spoil, [damaged]))
    assert_same(fresh, bag_of(thumbnails=True))
    assert_same(fresh, bag_of(thumbnails=True))
    assert len(calls) == 2


def test_a_cache_that_cannot_be_written_is_reported_once(library, cache_folder, caplog):
    cache_folder.write_text("a file is in the way")
    bags = extract(sorted(library.iterdir())[:3], features.choose("moments"))
    assert [bag.status for bag in bags] == ["ok"] * 3
    assert caplog.text.count("Cannot write to the cache") == 1


@pytest.mark.parametrize("was_stored", [True, False])
def test_a_video_that_is_replaced_or_deleted_during_a_run(library, calls, was_stored):
    first, replaced, deleted, other = sorted(library.iterdir())[:4]
    paths, chosen = [first, replaced, deleted], features.choose("moments")
    if was_stored:
        list(extract(paths, chosen))
    bags = extract(paths, chosen)
    next(bags)
    while Store().count_videos() < 3:
        time.sleep(0.02)
    shutil.copy(other, replaced)
    deleted.unlink()
    assert_same(next(bags), bag_of(other))
    assert next(bags).message == "cannot read the file: No such file or directory"


@pytest.mark.parametrize(("change", "status"), [(b"more", "ok"), (b"", "error")])
def test_a_video_that_keeps_changing_is_not_stored(library, calls, change, status):
    def write(function, arguments, bag):
        time.sleep(0.02)
        VIDEO.write_bytes(VIDEO.read_bytes() + change)
        return bag

    calls.alter = write
    assert bag_of().status == status
    assert Store().count_videos() == 0


def test_a_large_new_video_is_decoded_while_it_is_hashed_but_its_copy_is_not(library, calls, monkeypatch):
    monkeypatch.setattr(bag_maker, "_SLOW_TO_HASH_BYTES", 0)
    decoded, digest = threading.Event(), LocalWorkers.digest
    calls.alter = lambda function, arguments, bag: decoded.set() or bag
    monkeypatch.setattr(LocalWorkers, "digest", lambda *arguments: decoded.wait(60) and digest(*arguments))
    fresh = bag_of()
    assert fresh.digest == xxhash.xxh3_128_hexdigest(VIDEO.read_bytes())
    assert_same(fresh, bag_of(shutil.copy(VIDEO, "copy.mp4")))
    assert len(calls) == 1


def test_a_long_video_among_short_ones_gets_every_core(library, calls):
    long = films.write("long.y4m", films.shot("red", 40), "rawvideo")
    threads = {}
    calls.alter = lambda function, arguments, bag: threads.update({bag.duration: arguments[1]}) or bag
    short, *_ = extract(
        [VIDEO, long, library / "blue-red.mp4"], features.choose("moments"), Resources(jobs=2)
    )
    assert threads[1.6] == 2
    assert short.duration in threads


def test_paths_mean_what_they_did_at_the_call(library, monkeypatch):
    bags = extract([VIDEO], features.choose("moments"))
    monkeypatch.chdir(library)
    assert [bag.status for bag in bags] == ["ok"]


def test_a_log_gets_whole_lines_of_progress(library, monkeypatch, caplog, capsys):
    monkeypatch.setattr("vidtag.extraction.progress._LOG_SECONDS", 0)
    caplog.set_level(logging.INFO)
    for progress in (False, True):
        list(extract([VIDEO, VIDEO], features.choose("moments"), Resources(cache=False, progress=progress)))
    assert caplog.messages == ["Read 1 of 2 videos.", "Read 2 of 2 videos."]
    assert "\r" not in capsys.readouterr().err


def test_the_caller_imports_no_decoder(library):
    script = f"""
import sys, pathlib
from vidtag import features
from vidtag.extraction.batch import extract
(bag,) = extract([pathlib.Path({str(VIDEO)!r})], features.choose("classic"), edges=lambda bag: [1])
print(bag.status, *{{"av", "cv2"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ok\n"


def test_two_runs_at_once(library, model_path):
    arguments = ["tag", "videos", "--model", str(model_path), "--format", "jsonl"]
    runs = [subprocess.Popen([*VIDTAG, *arguments], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = {run.communicate()[0] for run in runs}
    assert outputs == {vidtag(*arguments).stdout}
    assert Store().count_videos() == 12


def test_commands_share_their_bags(library, faults, monkeypatch):
    tiny_encoder.use(monkeypatch)
    shutil.copy("videos/red-blue.mp4", "copy.mp4")
    vidtag("train", "videos", "tags.csv")
    assert len(faults.decoded()) == 12
    assert len(json_lines("tag", "videos", "copy.mp4")) == 13
    assert len(json_lines("tag", "videos", "--tags", "sky,grass")) == 12
    assert len(json_lines("search", "sky", "videos", "--top", "3")) == 3
    vidtag("evaluate", "videos", "tags.csv", "--folds", "2")
    assert faults.decoded() == []
