"""Search, on made-up bags whose one feature is the probability of a match, and from pixels."""

import csv
import json
from itertools import pairwise
from pathlib import Path

import cv2
import films
import numpy as np
import pytest
import tiny_encoder
from command import json_lines, vidtag
from hypothesis import given
from hypothesis import strategies as st

import vidtag as api
from vidtag import export
from vidtag.bags import Bag, Timeline, Track
from vidtag.jobs import search as searching
from vidtag.jobs.search import find_moments


def timeline(size, seconds=2.0):
    edges = seconds * np.arange(size + 1)
    return Timeline(edges[:-1] + seconds / 2, np.column_stack([edges[:-1], edges[1:]]), np.arange(size))


def ranges(scores, most=10, **options):
    moments = find_moments(timeline(len(scores), 1.0), np.array(scores), most, **options)
    return sorted((moment.start, moment.end) for moment in moments)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.1, 0.9, 0.6, 0.9, 0.1, 0.1, 0.8, 0.8, 0.1], [(1, 4), (6, 8)]),
        ([0.999, 0.999, 0.1, 0.1, 0.8, 0.8], [(0, 2), (4, 6)]),
        ([0.1, 0.999, 0.7, 0.1], [(1, 2)]),
        ([0.9, 0.88, 0.92, 0.9], [(0, 4)]),
        ([0.01, 0.2, 0.01, 0.1], [(1, 2)]),
    ],
    ids=["a dip", "a weaker visit", "a shoulder", "all alike", "no good match"],
)
def test_separate_moments(scores, expected):
    assert ranges(scores) == expected


def test_a_picture_that_comes_back_is_a_moment_each_time():
    repeated = Timeline(np.array([1.0, 3.0]), timeline(3).spans, np.array([0, 1, 0]))
    assert sorted(each.best_time for each in find_moments(repeated, np.array([0.9, 0.1]), 5)) == [1, 5]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.integers(1, 9), st.none() | st.floats(0, 1))
def test_moments_are_apart_ordered_and_hold_their_best_time(scores, most, min_score):
    moments = find_moments(timeline(len(scores)), np.array(scores), most, min_score)
    assert (min_score is None) <= len(moments) <= most
    assert all(each.start <= each.best_time < each.end for each in moments)
    assert all(each.score >= (min_score or 0) - 1e-6 for each in moments)
    assert all(first.score >= second.score for first, second in pairwise(moments))
    assert all(first.end < second.start for first, second in pairwise(sorted(moments, key=lambda m: m.start)))


@pytest.fixture
def search(tmp_path, monkeypatch):
    """Search videos that are given as the probability of each keyframe."""
    tiny_encoder.use(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(searching.words, "query", lambda encoder, text: lambda vectors: vectors[:, 0])

    def run(videos, **options):
        def extract(paths, features, resources, **_):
            for scores in (videos[path.stem] for path in paths):
                times = timeline(len(scores))
                tracks = {features.words.name: Track(np.array(scores)[:, None], times)}
                yield Bag("ok", keyframes=times, tracks=tracks) if scores else Bag("error", "it is empty")

        monkeypatch.setattr(searching, "extract", extract)
        for name in videos:
            Path(f"{name}.mp4").touch()
        return api.search("anything", ".", **options)

    return run


VIDEOS = {"thrice": [0.99, 0.1, 0.98, 0.1, 0.97], "once": [0.7], "never": [0.2], "empty": []}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "thrice thrice thrice once never"),
        ({"top": 3}, "thrice thrice once"),
        ({"top": 3, "per_video": 3}, "thrice thrice thrice"),
        ({"per_video": 1}, "thrice once never"),
        ({"min_score": 0.8}, "thrice thrice thrice"),
    ],
)
def test_how_places_are_shared(search, options, expected):
    found = search(VIDEOS, **options)
    assert [Path(hit.path).stem for hit in found.hits] == expected.split()
    assert (found.matched, found.unread) == (True, ["empty.mp4"])


def test_neighbours_count_but_do_not_drown_a_brief_event(search):
    videos = {"fluke": [0.3, 0.85, 0.3], "steady": [0.8] * 3, "brief": [1e-4] * 50 + [0.97] + [1e-4] * 50}
    assert [hit.path for hit in search(videos).hits] == ["brief.mp4", "steady.mp4", "fluke.mp4"]


def test_a_fair_score_means_less_as_the_best_of_many(search):
    assert search({"0": [0.7]}).matched
    assert not search({str(number): [0.7] for number in range(100)}).matched


def test_says_when_nothing_matches_well(search, caplog):
    found = search({"never": [0.2]})
    assert (found.matched, len(found.hits)) == (False, 1)
    assert "Nothing matches well: the best score is 0.20" in caplog.text
    assert not search({"never": [0.2]}, min_score=0.3).hits
    assert "Nothing scores 0.3 or more" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "at least 1"),
        ({"like": "gone.png"}, "no file"),
        ({"like": "empty.mp4"}, "it is empty"),
        ({"like": __file__}, "not a picture"),
    ],
)
def test_wrong_calls(search, options, message):
    with pytest.raises(api.VidtagError, match=message):
        search(VIDEOS, **options)


def test_search_by_picture_finds_the_video_and_the_moment(library, monkeypatch):
    tiny_encoder.use(monkeypatch)
    keyframe = films.pictures_of(films.read(library / "green-red.mp4"))[1]
    cv2.imwrite("wanted.png", keyframe[..., ::-1])
    hits = json_lines("search", "--like", "wanted.png", "videos", "--top", "5")
    assert (hits[0]["path"], hits[0]["end"]) == ("videos/green-red.mp4", 2.08)
    assert hits[0]["best_time"] > 1
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)


def test_like_a_video_in_every_format(library, monkeypatch):
    tiny_encoder.use(monkeypatch)
    command = ["search", "--like", "videos/green-red.mp4", "videos", "--top", "2"]
    hits = json_lines(*command)
    assert hits[0]["path"] == "videos/green-red.mp4"
    assert list(hits[0]) == ["path", "score", "start", "end", "best_time"]
    for format in export.FORMATS:
        vidtag(*command, "--format", format, "-o", format)
        assert format == "xlsx" or "green-red.mp4" in Path(format).read_text("utf-8")
    assert json.loads(Path("json").read_text()) == hits
    with Path("segments").open() as file:
        rows = [(row["file"], row["tag"], float(row["end"])) for row in csv.DictReader(file)]
    assert rows == [(hit["path"], "like green-red.mp4", hit["end"]) for hit in hits]
