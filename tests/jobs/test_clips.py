"""`vidtag clips`: names, folders, and running it again."""

import os
from pathlib import Path

import numpy as np
import pytest
from command import vidtag
from numbered_films import number_of, record

from vidtag.bags import Bag
from vidtag.jobs.clips import cut_clips
from vidtag.media.frames import frames_at
from vidtag.media.metadata import read_metadata
from vidtag.results import Segment, TaggedVideo, TagResult
from vidtag.scan import find_videos


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def video(name, *ranges, first=0, **facts):
    """Four seconds with a codec keyframe every 0.4 s. `ranges` are (tag, start, end)."""
    Path(name).parent.mkdir(exist_ok=True)
    record(Path("new.ts"), range(first, first + 100)).rename(name)
    tags = list(dict.fromkeys(tag for tag, *_ in ranges))
    segments = [Segment(tag, start, end, 0.9, start) for tag, start, end in ranges]
    result = TagResult(name, "ok", None, 4.0, dict.fromkeys(tags, 0.9), tags, segments)
    return TaggedVideo(result, Bag("ok", digest=f"{first:016}", duration=4.0, **facts), np.empty((0, 0)))


def cut(tagged, **options):
    return {path.as_posix(): outcome for path, outcome in cut_clips(tagged, Path("out"), **options)}


def first_frame(path):
    return number_of(next(frames_at(Path(path), [0]))[1])


def test_a_clip_for_each_range_of_each_tag():
    tagged = video("a.ts", ("cat", 0, 1), ("dog", 0, 1), ("cat", 2.2, 3), ("bird", 3, 4))
    made = cut(tagged, only={"cat", "dog"})
    assert list(made) == ["out/cat/a_0.0-1.0.mp4", "out/cat/a_2.2-3.0.mp4", "out/dog/a_0.0-1.0.mp4"]
    assert set(made.values()) == {"copied"}
    assert list(map(first_frame, made)) == [0, 50, 0]
    assert find_videos(".") == [Path("a.ts")]


def test_never_leads_in_from_the_shot_before():
    made = cut(video("a.ts", ("cat", 2.2, 3), cuts=np.array([2.2])))
    assert made == {"out/cat/a_2.2-3.0.mp4": "re-encoded"}
    assert first_frame(*made) == 55


def test_padding_stays_inside_the_video_and_joins_ranges_that_meet():
    tagged = video("a.ts", ("cat", 0.2, 0.6), ("cat", 1.4, 1.8), ("cat", 3.3, 3.9))
    assert list(cut(tagged, pad=0.5)) == ["out/cat/a_0.0-2.3.mp4", "out/cat/a_2.8-4.0.mp4"]


def test_equal_names_and_other_peoples_files_survive_runs_in_any_order():
    Path("out/cat").mkdir(parents=True)
    Path("out/cat/a_0.0-1.0.mp4").write_text("mine")
    one, two = video("1/a.ts", ("cat", 0, 1)), video("2/a.ts", ("cat", 0, 1), first=500)
    made = cut(one) | cut(two)
    assert {name: first_frame(name) for name in made} == {
        "out/cat/a~2_0.0-1.0.mp4": 0,
        "out/cat/a~3_0.0-1.0.mp4": 500,
    }
    assert cut(two) | cut(one) == dict.fromkeys(made, "there already")
    assert Path("out/cat/a_0.0-1.0.mp4").read_text() == "mine"
    assert len(list(Path("out/cat").iterdir())) == 3


def test_awkward_tags_and_names_stay_inside_the_folder():
    made = cut(video(f"{'é' * 120}.ts", *[(tag, 0, 1) for tag in ("../x", "a/b", "..", "/tmp", "%d:")]))
    assert len({Path(name).parent for name in made}) == 5
    assert {Path(name).resolve().parent.parent for name in made} == {Path("out").resolve()}


@pytest.mark.parametrize("offset", ["", "+09:00"])
def test_a_clip_is_dated_and_as_private_as_its_source(offset):
    tagged = video("a.ts", ("cat", 2, 3), recorded=f"2024-05-01T23:59:59{offset}")
    Path("a.ts").chmod(0o600)
    (path,) = map(Path, cut(tagged))
    assert read_metadata(path).recorded == f"2024-05-02T00:00:01{offset}"
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0


def test_the_command(library, model_path):
    Path("videos/broken.mp4").write_text("not a video")
    given = ["videos/red-blue.mp4", "videos/broken.mp4", "--model", model_path, "--to", "out"]
    assert "1 clip in out" in vidtag("clips", *given, "--only", "Blue", status=1).stderr
    (clip,) = find_videos("out")
    assert clip.as_posix() == "out/blue/red-blue_1.0-2.1.mp4"
    assert next(frames_at(clip, [0]))[1].mean(axis=(0, 1)).argmax() == 2
    assert "not 'pink'" in vidtag("clips", *given, "--only", "blue,pink", status=2).stderr
