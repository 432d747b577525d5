import os
from pathlib import Path

import pytest
from tag_files import labels_from, tags_of, touch

from vidtag.errors import VidtagError
from vidtag.labels import read_labels
from vidtag.labels.matching import VideoIndex


def table(*names):
    return "file\ttags\n" + "".join(f"{name}\tt{number}\n" for number, name in enumerate(names))


@pytest.mark.parametrize(
    "name",
    [
        "Café 1.MP4",
        "café 1",
        "Cafe\u0301\u202f1.mp4",
        "day/Café 1.MP4",
        ".\\day\\Café 1.MP4",
        "v/day/Café 1",
        "../v/day/Café 1.MP4",
        "{here}/v/day/Café 1.MP4",
        "D:\\Old disk\\Café 1.MP4",
        "/Volumes/Old/day/Café 1.MP4",
        "file://{here}/v/day/Caf%C3%A9%201.MP4",
        '"""D:\\day\\Café 1.MP4"""',
    ],
)
@pytest.mark.parametrize("videos", ["v/day", "v", "."])
def test_ways_to_name_a_video(name, videos):
    touch("v/day/Café 1.MP4", "v/day/b.mp4", "lists/.keep")
    labels = labels_from(table(name.format(here=Path.cwd()), "b.mp4"), videos, "lists/tags.tsv")
    assert tags_of(labels) == {"day/Café 1.MP4": {"t0"}, "day/b.mp4": {"t1"}}


def test_names_that_the_locale_could_not_decode_still_match():
    undecoded = Path("v/caf\udcc3\udca9.mp4")
    index = VideoIndex([Path("v")], [undecoded], [])
    assert index.match(["CAFÉ"]).files == {"CAFÉ": [undecoded]}


def test_a_listed_file_is_used_whatever_its_name_or_place():
    touch("v/sub/a.bin", "v/.b.mp4", "v/raw", "elsewhere/c.mp4")
    labels = labels_from(table("a.bin", ".b.mp4", "raw", "elsewhere/c.mp4"))
    found = {video.path.resolve().relative_to(Path.cwd()).as_posix() for video in labels.videos}
    assert found == {"v/sub/a.bin", "v/.b.mp4", "v/raw", "elsewhere/c.mp4"}


def test_reports_everything_in_one_message():
    touch("x/twin.mp4", "y/twin.mp4", "both.mp4", "both.mov", "beach.mp4", "ok.mp4", "spare.mp4", under="v")
    with pytest.raises(VidtagError) as caught:
        labels_from(table("ok.mp4", "twin.mp4", "both", "baech.mp4"))
    assert str(caught.value).replace("\\\\", "/").splitlines() == [
        "Cannot use the tag file 'tags.csv': 2 rows could mean several files. "
        "Add the folder or the extension:",
        "  line 3: 'twin.mp4' fits 'x/twin.mp4', 'y/twin.mp4'",
        "  line 4: 'both' fits 'both.mov', 'both.mp4'",
        "1 row left out for matching no video:",
        "  line 5: 'baech.mp4' (nearest: 'beach.mp4')",
        "2 videos left out for having no row: 'beach.mp4', 'spare.mp4'.",
    ]


@pytest.mark.parametrize(("names", "warned"), [(["a.mp4"], []), (["a.mp4", "b.mov"], ["WARNING"])])
def test_missing_rows_are_noted_and_missing_videos_warned_of(names, warned, caplog):
    touch("v/a.mp4", "v/b.mp4")
    assert tags_of(labels_from(table(*names))) == {"a.mp4": {"t0"}}
    assert [record.levelname for record in caplog.records] == [*warned, "INFO"]


def test_the_nearest_name_is_found_among_many_and_may_be_listed_already(caplog):
    names = [f"IMG_{number:04}.AVI" for number in range(100)]
    touch(*names, "zebra.mp4", under="v")
    labels_from(table(*names, "IMG_0042.mp4", "xMG_0077.AVI"))
    assert "(nearest: 'IMG_0042.AVI')" in caplog.text
    assert "(nearest: 'IMG_0077.AVI')" in caplog.text


def test_hardly_any_match_is_an_error_unless_the_folder_is_covered():
    touch("v/a.mp4")
    content = table("a.mp4", *(f"gone{number}.mp4" for number in range(200)))
    assert tags_of(labels_from(content)) == {"a.mp4": {"t0"}}
    touch("v/b.mp4", "v/c.mp4")
    with pytest.raises(VidtagError, match="only 1 of its 201 rows"):
        labels_from(content)


@pytest.mark.parametrize("start", ["", "D:/cams/"])
@pytest.mark.parametrize("other", ["north/100/2.avi", "north/100/1.avi"])
def test_a_video_from_a_missing_folder_is_not_taken_for_its_namesake(start, other):
    touch("v/north/100/1.avi", "v/north/100/2.avi")
    assert tags_of(labels_from(table(start + other, f"{start}south/100/1.avi"))) == {other: {"t0"}}


def test_two_folders_cannot_claim_one_video():
    touch("v/1.avi", "v/2.avi")
    assert tags_of(labels_from(table("2.avi", "north/1.avi", "south/1.avi"))) == {"2.avi": {"t0"}}


def test_a_column_of_folders_tells_namesakes_apart():
    touch("v/north/1.avi", "v/south/1.avi")
    labels = labels_from("File,RelativePath,Species\n1.avi,south,fox\n1.avi,north,deer")
    assert tags_of(labels) == {"north/1.avi": {"deer"}, "south/1.avi": {"fox"}}


def test_a_bare_name_is_a_path_unless_the_table_leaves_folders_out():
    touch("v/a.mp4", "v/old/a.mp4", "v/old/b.mp4")
    assert tags_of(labels_from(table("a.mp4", "old/b.mp4"))) == {"a.mp4": {"t0"}, "old/b.mp4": {"t1"}}
    with pytest.raises(VidtagError, match=r"'a\.mp4' fits"):
        labels_from(table("a.mp4", "b.mp4"))


def test_exact_case_tells_files_apart():
    touch("v/a.mp4", "v/A.mp4")
    if Path("v/a.mp4").samefile("v/A.mp4"):
        pytest.skip("this file system ignores case")
    assert tags_of(labels_from(table("a.mp4", "A"))) == {"a.mp4": {"t0"}, "A.mp4": {"t1"}}


def test_row_numbers_and_tags_are_not_taken_for_names():
    touch("1.mp4", "2.mp4", "3.mp4", "cat.mp4", "video.mp4", under="v")
    assert tags_of(labels_from(",video,tags\n1,2,cat\n2,3,1")) == {"2.mp4": {"cat"}, "3.mp4": {"1"}}
    assert tags_of(labels_from("file,tags\ncat.mp4,cat\nvideo,dog")) == {
        "cat.mp4": {"cat"},
        "video.mp4": {"dog"},
    }
    assert tags_of(labels_from("cat.mp4,cat\nvideo.mp4,video")) == {
        "cat.mp4": {"cat"},
        "video.mp4": {"video"},
    }


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_real_path_finds_the_video_in_a_linked_folder(caplog):
    touch("disk/a.mp4")
    Path("v").symlink_to("disk")
    assert tags_of(labels_from(table(Path("disk/a.mp4").resolve()))) == {"a.mp4": {"t0"}}
    assert not caplog.messages


@pytest.mark.parametrize(
    ("videos", "tags", "message"),
    [
        ("nowhere", "t.csv", "no file or folder"),
        ("t.csv", "v", "folder of videos first"),
        ("v", "no.csv", "no such"),
    ],
)
def test_wrong_paths(videos, tags, message):
    touch("v/a.mp4", "t.csv")
    with pytest.raises(VidtagError, match=message):
        read_labels(Path(videos), Path(tags))
