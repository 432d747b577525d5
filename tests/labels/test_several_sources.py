"""Several folders and tables, and labels that come from Python."""

from collections import UserList
from pathlib import Path

import numpy as np
import pytest
from tag_files import lines, summaries, tags_of, touch

from vidtag.errors import VidtagError
from vidtag.labels import read_labels, sort_sources


def write(**tables):
    for name, text in tables.items():
        Path(f"{name}.csv").write_text(lines(text))
    return [f"{name}.csv" for name in tables]


def test_a_table_says_nothing_about_the_tags_of_another(caplog):
    touch("a.mp4", "b.mp4", "c.mp4", "d.mp4", under="v")
    tables = write(
        pets="file,tags / a,cat / b,dog", wild="file,fox,Cat / b,1,0 / c,0,0", birds="file,tags / d,owl"
    )
    labels = read_labels("v", tables)
    assert labels.tags == ["cat", "dog", "fox", "owl"]
    assert [[video.has(tag) for tag in labels.tags] for video in labels.videos] == [
        [True, False, None, None],
        [False, True, True, None],
        [False, None, False, None],
        [None, None, None, True],
    ]
    assert not caplog.messages


def test_a_video_in_two_tables_keeps_what_each_knows():
    touch("v/a.mp4", "v/b.mp4")
    tables = write(one="file,cat,dog,fox / a,1,?,0 / b,0,1,0", two="file,dog,fox / a,0,1 / b,1,?")
    assert summaries(read_labels("v", tables)) == {"a.mp4": "cat; fox", "b.mp4": "dog; not fox"}


@pytest.mark.parametrize("step", [1, -1])
def test_sources_that_disagree_are_settled_alike_in_any_order_and_named(step, caplog):
    touch("v/a.mp4", "v/b.mp4")
    tables = write(
        one="file,tags / a,cat / b,dog", two="file,tags / a,dog", fixes="file,tag,present / a,cat,no"
    )
    assert tags_of(read_labels("v", tables[::step])) == {"a.mp4": {"dog"}, "b.mp4": {"dog"}}
    assert "disagree about 2 labels" in caplog.text
    assert "a.mp4' lacks 'cat'" in caplog.text


@pytest.mark.parametrize("table", ["{}", "{}/tags"])
def test_each_table_means_the_namesakes_in_its_own_folder(table):
    touch("day1/1.avi", "day2/1.avi")
    tables = write(
        **{table.format("day1"): "file,tags / 1.avi,fox", table.format("day2"): "file,tags / 1,owl"}
    )
    labels = read_labels(*sort_sources(["day1", *tables, "day2"]))
    assert tags_of(labels, ".") == {"day1/1.avi": {"fox"}, "day2/1.avi": {"owl"}}


@pytest.mark.parametrize(
    "given",
    [
        ["x", "y"],
        ["x/cat", "y/clips/dog", "y/clips/cat"],
        ["x/cat", "y/clips/dog/b.mp4", "y/clips/cat/c.mp4"],
    ],
)
def test_several_folders(given):
    touch("x/cat/a.mp4", "y/clips/dog/b.mp4", "y/clips/cat/c.mp4")
    assert [video.summary() for video in read_labels(given).videos] == ["cat", "cat", "dog"]


def test_a_shell_s_list_of_tag_folders_and_loose_videos():
    touch("v/cat/a.mp4", "v/dog/b.mp4", "v/loose.mp4")
    assert tags_of(read_labels(Path("v").iterdir())) == {"cat/a.mp4": {"cat"}, "dog/b.mp4": {"dog"}}


def test_folders_named_as_splits():
    touch("train/cat/a.mp4", "train/dog/b.mp4", "test/dog/c.mp4")
    videos = read_labels(["train", "test"]).videos
    assert [(*video.tags, video.split) for video in videos] == [
        ("dog", "test"),
        ("cat", "train"),
        ("dog", "train"),
    ]


def test_a_sorted_folder_beside_a_table_for_another():
    touch("sorted/cat/a.mp4", "sorted/dog/b.mp4", "new/c.mp4")
    labels = read_labels(["sorted", "new"], write(foxes="file,tags / c,fox"))
    assert [video.summary() for video in labels.videos] == ["fox; cat?; dog?", "cat; fox?", "dog; fox?"]


class DataFrame:
    """As much of one as vidtag uses."""

    def __init__(self, index=(0, 1), **columns):
        self.columns, self.index = columns, type("Index", (list,), {"name": None})(index)

    def __getitem__(self, name):
        return self.columns[name]


class Series(UserList):
    """As much of one as vidtag uses."""

    dtype, index = object, ("v/a.mp4", "v/b.mp4")

    def items(self):
        return zip(self.index, self, strict=True)


@pytest.mark.parametrize(
    "arguments",
    [
        ({"v/a.mp4": ["cat", "a,b"], Path("v/b.mp4"): None},),
        (Series([["cat", "a,b"], None]),),
        ("v", {"a": 'cat;"a,b"', "b": []}),
        (["v/a.mp4", "v/b.mp4"], [("cat", "a,b"), ()]),
        (["v/a.mp4", "v/b.mp4"], ['cat;"a,b"', []]),
        (iter(["v/a.mp4", "v/b.mp4"]), DataFrame(file=["a", "b"], tags=[np.array(["cat", "a,b"]), np.nan])),
        (DataFrame(["v/a.mp4", "v/b.mp4"], cat=[np.True_, np.False_], **{"a,b": [1.0, 0.0]}),),
        ("v", DataFrame(file=["a", "b"], cat=[1.0, np.nan], **{"a,b": [1.0, np.nan]})),
    ],
)
def test_labels_from_python(arguments):
    touch("v/a.mp4", "v/b.mp4")
    assert summaries(read_labels(*arguments)) == {"a.mp4": "cat; a,b", "b.mp4": "(no tags)"}


def test_nan_among_ones_and_zeros_is_unknown():
    touch("v/a.mp4", "v/b.mp4")
    labels = read_labels("v", DataFrame(file=["a", "b"], cat=[1, 0], dog=[np.nan, 1.0]))
    assert summaries(labels) == {"a.mp4": "cat; dog?", "b.mp4": "dog"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((7,), "Give paths, a dict"),
        (("v", [1]), "Give paths, a dict"),
        (([],), "no file or folder"),
        (({"v/a.mp4": {"cat": False}},), "the dict: row 1 .* not a whole list"),
        (({"gone.mp4": "cat"},), "no row matches"),
    ],
)
def test_wrong_calls(arguments, message):
    touch("v/a.mp4")
    with pytest.raises(VidtagError, match=message):
        read_labels(*arguments)


def test_a_list_of_tags_may_hold_gaps_numbers_and_arrays():
    touch("a.mp4", "b.mp4", "c.mp4", "d.mp4", under="v")
    labels = read_labels([f"v/{name}.mp4" for name in "abcd"], [np.array(["cat", "dog"]), None, np.nan, 7])
    assert [video.tags for video in labels.videos] == [("cat", "dog"), (), (), ("7",)]
