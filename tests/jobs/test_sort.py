import os
from pathlib import Path, PureWindowsPath

import pytest
from command import vidtag
from hypothesis import example, given
from hypothesis import strategies as st
from tagged_videos import failed, tagged

from vidtag.jobs.sort import folder_name, sort_video
from vidtag.text import tag_key

tags = st.text(st.sampled_from('./\\: aé\0"'), min_size=1) | st.text(min_size=1)


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in folder.rglob("*.mp4")
        if path.is_file()
    }


def video(path, content, *tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return tagged(path, dict.fromkeys(tags, 0.9)).result


@given(tags)
@example("..")
@example("nul.txt")
@example("Untagged")
@example("猫" * 200)
def test_any_tag_is_one_visible_folder(tag):
    name = folder_name(tag)
    assert PureWindowsPath(name).parts == (name,)
    assert not name.startswith(".") and not name.endswith((".", " "))
    assert name.lower().partition(".")[0] not in ("nul", "untagged") and len(os.fsencode(name)) < 255


def test_folders_stay_apart_and_train_as_their_tags():
    names = ["a/b", "a_b", "a\\b", "../x", "x", "y" * 300 + "1", "y" * 300 + "2"]
    assert len(set(map(folder_name, names))) == len(names)
    assert tag_key(folder_name("../a/b")) == "../a/b"


@pytest.mark.parametrize("copy", [False, True])
def test_equal_names_reruns_and_the_users_files(copy, tmp_path):
    to = tmp_path / "sorted"
    video(to / "cat" / "a.mp4", "mine")
    (to / "cat" / "a~2.mp4").symlink_to("gone")
    results = [
        video(tmp_path / "1" / "a.mp4", "one", "cat", "../x"),
        video(tmp_path / "2" / "a.mp4", "two", "cat"),
        video(tmp_path / "b.mp4", "three"),
        failed(tmp_path / "c.mp4").result,
    ]
    assert [sort_video(result, to, copy=copy) for result in results] == [[True, True], [True], [True], []]
    assert not any(any(sort_video(result, to, copy=copy)) for result in reversed(results))
    assert tree(to) == {
        "cat/a.mp4": "mine",
        "cat/a~3.mp4": "one",
        "cat/a~4.mp4": "two",
        "．.／x/a.mp4": "one",
        "untagged/b.mp4": "three",
    }
    assert (to / "untagged" / "b.mp4").is_symlink() != copy


def test_a_link_does_not_count_as_a_copy_and_a_copy_keeps_its_date(tmp_path):
    result, to = video(tmp_path / "a.mp4", "one", "cat"), tmp_path / "sorted"
    os.utime(result.path, (1e9, 1e9))
    sort_video(result, to)
    sort_video(result, to, copy=True)
    Path(result.path).unlink()
    assert tree(to) == {"cat/a~2.mp4": "one"}
    assert (to / "cat" / "a~2.mp4").stat().st_mtime == 1e9


def test_the_command_passes_over_its_own_folder(library, model_path):
    (library / "broken.mp4").write_text("not a video")
    for _ in range(2):
        done = vidtag("sort", "videos", "--to", "videos/sorted", "--model", model_path, status=1)
    assert "13 videos" in done.stderr and "Put 0 links" in done.stderr
    found = {path.name for path in (library / "sorted" / "red").iterdir()}
    assert found == {path.name for path in library.glob("*red*.mp4")}
