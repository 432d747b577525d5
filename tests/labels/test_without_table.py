"""A folder per tag, and yt-dlp's files."""

import json
import shutil
from pathlib import Path

import pytest
from tag_files import tags_of, touch

from vidtag.errors import VidtagError
from vidtag.labels import read_labels


def test_folders_are_tags_and_copies_are_one_video(caplog):
    touch("cat/a.mp4", "cat/b.mp4", "cat/2024/c.mp4", "dog/b.mp4", "loose.mp4", under="v")
    shutil.copy("v/cat/a.mp4", "v/dog/a (1).mp4")
    assert tags_of(read_labels(Path("v"))) == {
        "cat/a.mp4": {"cat", "dog"},
        "cat/b.mp4": {"cat"},
        "cat/2024/c.mp4": {"cat"},
        "dog/b.mp4": {"dog"},
    }
    assert "loose.mp4" in caplog.text


def test_files_that_differ_only_at_the_end_are_two_videos():
    for tag in ["cat", "dog"]:
        Path(tag).mkdir()
        Path(tag, "a.avi").write_bytes(bytes(500_000) + tag.encode())
    assert tags_of(read_labels(Path()), ".") == {"cat/a.avi": {"cat"}, "dog/a.avi": {"dog"}}


def test_split_folders_and_a_common_parent_are_not_tags():
    touch("train/cat/a.mp4", "train/dog/b.mp4", "val/Cat/c.mp4", under="v/clips")
    videos = read_labels(Path("v")).videos
    assert [(v.tags, v.split) for v in videos] == [
        (("cat",), "train"),
        (("dog",), "train"),
        (("cat",), "test"),
    ]


def test_a_train_can_be_a_tag():
    touch("v/train/2024/a.mp4", "v/bus/b.mp4")
    assert read_labels(Path("v")).tags == ["bus", "train"]


@pytest.mark.parametrize("names", [["clips/a.mp4"], ["train/a.mp4", "test/b.mp4"], ["a.mp4"]])
def test_a_forgotten_tag_file_is_pointed_out(names, caplog):
    touch(*names, "tags.csv", under="v")
    with pytest.raises(VidtagError, match="Give a tag file"):
        read_labels(Path("v"))
    assert "tags.csv' is not read" in caplog.text


def test_ytdlp(caplog):
    infos = {
        "Mr. Cat [a1]": {
            "tags": ["cat", "a,b", 2024, None, " "],
            "categories": ["Pets"],
            "channel_id": "UC1",
        },
        "Dog [b2]": {"tags": None, "categories": ["pets", "Pets"]},
        "Nothing [c3]": {},
        "Playlist [p4]": {"_type": "playlist", "tags": ["list"]},
    }
    touch("Mr. Cat [a1].mp4", "Dog [b2].f137.webm", "Nothing [c3].mkv", "bare.mp4", "cut.mp4", under="v/x")
    for stem, info in infos.items():
        Path(f"v/x/{stem}.info.json").write_text(json.dumps(info))
    Path("v/x/cut.info.json").write_text('{"tags": [')
    labels = read_labels(Path("v"))
    assert tags_of(labels, "v/x") == {
        "Mr. Cat [a1].mp4": {"cat", "a,b", "2024", "Pets"},
        "Dog [b2].f137.webm": {"Pets"},
        "Nothing [c3].mkv": set(),
    }
    assert [video.group for video in labels.videos] == [None, "UC1", None]
    assert "cut.info.json" in caplog.text
    assert "bare.mp4" in caplog.text
