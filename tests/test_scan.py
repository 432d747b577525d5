import io
import logging
import os
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tag_files import touch

from vidtag.errors import VidtagError
from vidtag.scan import Scan, find_videos, note_origin

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, FIFOs and byte names")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO)


def found(*paths):
    return [path.as_posix() for path in find_videos(paths)]


def test_finds_usual_extensions_in_any_case_sorted_and_relative():
    names = ["v/00001.MTS", "v/a/AVSEQ01.DAT", "v/a/z.Mp4", "v/a b/x.gif", "v/b.h264", "v/c.AVI", "v/d.3gp"]
    touch(*reversed(names), "v/notes.txt", "v/other.dat", "v/mp4")
    assert found("v") == names


def test_skips_hidden_and_system_items_and_says_so_in_one_line(caplog):
    touch("a.mp4", "._a.mp4", ".Trash/b.mp4", "@eaDir/a.mp4/FILM.mp4", "$RECYCLE.BIN/c.mp4", "a.JPG", "b.jpg")
    assert found(".") == ["a.mp4"]
    assert caplog.messages == ["Passed over 2 files not named as video (.jpg) and 4 hidden or system items."]


def test_is_quiet_about_sidecars(caplog):
    touch("a.mp4", "a.mp4.xmp", "a.nfo", "a.vidtag.vtt")
    assert found(".") == ["a.mp4"]
    assert not caplog.messages


def test_what_is_named_outright_is_kept_in_the_order_given():
    touch("z.bin", ".a.mp4", ".hidden/b.mp4")
    assert found("z.bin", ".a.mp4", ".hidden") == ["z.bin", ".a.mp4", ".hidden/b.mp4"]


def test_a_path_given_twice_comes_once(tmp_path):
    touch("v/a.mp4", "v/sub/b.mp4")
    assert found("v/a.mp4", "v/sub", "./v/", tmp_path / "v", "v/sub/../a.mp4") == ["v/a.mp4", "v/sub/b.mp4"]


@posix_only
def test_a_path_that_cannot_be_reached_is_not_called_missing():
    with pytest.raises(VidtagError, match=r"Cannot open .*too long"):
        find_videos(["x" * 5000])


@pytest.mark.parametrize("path", ["nowhere", "", "x" * 5000, "nul\0"])
def test_a_missing_path_is_an_error(path):
    with pytest.raises(VidtagError, match=r"no file or folder|Cannot open"):
        find_videos([path])


@posix_only
def test_follows_links_but_neither_loops_nor_climbs():
    touch("v/real/a.mp4", "elsewhere/b.mp4", "outside.mp4")
    for link, target in {"alias": "real", "real/loop": "..", "up": "..", "disk": "../elsewhere"}.items():
        Path("v", link).symlink_to(target)
    assert found("v") == ["v/disk/b.mp4", "v/real/a.mp4"]


@posix_only
def test_reports_broken_links_and_fifos(caplog):
    touch("a.mp4")
    Path("gone.mp4").symlink_to("nowhere")
    Path("self.mp4").symlink_to("self.mp4")
    os.mkfifo("pipe.mp4")
    assert found(".") == ["a.mp4"]
    assert all(name in caplog.text for name in ["gone.mp4", "self.mp4", "pipe.mp4"])
    assert found("pipe.mp4", "gone.mp4") == ["gone.mp4"]


@posix_only
def test_keeps_a_name_that_is_not_utf8():
    name = os.fsdecode(b"caf\xe9.mp4")
    try:
        touch(name)
    except OSError:
        pytest.skip("this file system wants UTF-8 names")
    assert found(".") == [name]


def test_goes_on_past_an_unreadable_folder(locked_folders, caplog):
    touch("v/locked/a.mp4", "v/open/b.mp4")
    assert found("v") == ["v/locked", "v/open/b.mp4"]  # to become an error row
    scan = Scan()
    assert scan.videos("v") == [Path("v/open/b.mp4")]
    assert scan.unreadable == [(Path("v/locked"), "cannot read the folder: Permission denied")]
    scan.report()
    assert "locked' (permission denied)" in caplog.text


@pytest.mark.parametrize(
    "name", ["@tmp", "Network Trash Folder", "Temporary Items", "@Transcode", "#recycle"]
)
def test_skips_what_a_nas_adds_but_not_a_channels_folder(name):
    touch(f"{name}/a.mp4", "@channel/b.mp4")
    assert found(".") == ["@channel/b.mp4"]


@posix_only
def test_a_junction_is_a_link_though_it_does_not_say_so(monkeypatch):
    touch("v/a.mp4")
    Path("v/loop").symlink_to(".")
    scandir = os.scandir

    def as_on_windows(folder):
        return nullcontext(
            SimpleNamespace(name=e.name, path=e.path, is_dir=e.is_dir, is_file=e.is_file, is_symlink=bool)
            for e in list(scandir(folder))
        )

    monkeypatch.setattr(os, "scandir", as_on_windows)
    assert found("v") == ["v/a.mp4"]


@pytest.mark.parametrize(
    "kind", [list, tuple, iter, np.array, lambda names: [[names[0]], map(Path, names[1:])]]
)
def test_takes_collections_of_paths(kind):
    touch("b.mp4", "v/a.mp4")
    assert found(kind(["b.mp4", "v"])) == ["b.mp4", "v/a.mp4"]


@pytest.mark.parametrize("thing", [None, 3, [float("nan")], np.zeros((2, 2, 3)), io.BytesIO(b"a.mp4")])
def test_says_what_is_not_a_path(thing):
    with pytest.raises(VidtagError, match="Expected a path"):
        find_videos([thing])


def test_a_dvd_title_is_its_first_part():
    names = ["VTS_01_1.VOB", "VTS_01_2.VOB", "VTS_01_3.VOB", "VTS_01_5.VOB", "VTS_02_2.VOB"]
    touch(*names)
    assert found(".") == found(*names) == ["VTS_01_1.VOB", "VTS_01_5.VOB", "VTS_02_2.VOB"]
    assert found("VTS_01_2.VOB") == ["VTS_01_2.VOB"]


def test_leaves_out_its_own_copies_only_beside_their_originals(caplog):
    touch("v/a.mp4", "v/out/cat/a.mp4", "v/out/cat/mine.mp4", "v/out/dog/a.mp4")
    for tag in ("cat", "dog"):
        note_origin(Path("v/out"), Path("v/out", tag, "a.mp4"), Path("v/a.mp4"))
    assert found("v") == ["v/a.mp4", "v/out/cat/mine.mp4"]
    assert caplog.messages == ["Passed over 2 files that vidtag made from these videos."]
    assert len(found("v/out")) == 3
    assert "v/out/cat/a.mp4" in found("v", "v/out/cat/a.mp4")
    Path("v/out/dog/a.mp4").write_bytes(b"replaced by another video")
    with Path("v/out/.vidtag-origins").open("ab") as origins:
        origins.write(b'[["cut off\xff\n7\n')
    assert found("v") == ["v/a.mp4", "v/out/cat/mine.mp4", "v/out/dog/a.mp4"]
