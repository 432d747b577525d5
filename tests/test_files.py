"""The rule for files that a user names."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidtag import files
from vidtag.errors import VidtagError


@pytest.fixture(autouse=True)
def state(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
    return folder


def write(name, text, **options):
    with files.output(Path(name), **options) as draft:
        draft.write_text(text)


def contents(folder=Path()):
    return {path.name: path.read_text() for path in folder.iterdir()}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_reruns_leave_one_file_and_a_correction_outlives_them(caplog):
    for text in "abc":
        write("out.csv", text)
    assert (contents(), caplog.text) == ({"out.csv": "c"}, "")
    Path("out.csv").write_text("corrected")
    for text in "def":
        write("out.csv", text)
    assert contents() == {"out.csv": "f", "out.kept-1.csv": "corrected"}
    assert caplog.text.count("out.kept-1.csv") == 1


def test_a_model_keeps_one_backup_and_spares_the_users_own():
    Path("m.bak").write_text("mine")
    for text in "abcd":
        write("m", text, backup=True)
    assert contents() == {"m": "d", "m.bak": "c", "m.kept-1.bak": "mine"}


@given(st.booleans(), st.lists(st.sampled_from(["run", "out", "out.bak"]), max_size=8))
def test_nothing_that_a_person_wrote_is_lost_and_nothing_else_piles_up(tmp_path_factory, backup, steps):
    folder, theirs = tmp_path_factory.mktemp("out"), {}
    for number, step in enumerate(steps):
        if step == "run":
            write(folder / "out", f"run {number}", backup=backup)
        else:
            theirs.pop(contents(folder).get(step), None)
            (folder / step).write_text(f"person {number}")
            theirs[f"person {number}"] = step
    found = contents(folder)
    assert set(theirs) <= set(found.values())
    assert all(text in theirs for name, text in found.items() if "kept" in name)


@pytest.mark.parametrize("content", ["", "new"])
def test_an_empty_or_equal_file_is_nothing_to_keep(content):
    Path("out").write_text(content)
    write("out", "new")
    assert contents() == {"out": "new"}


def test_reruns_leave_one_file_where_the_state_folder_does_not_last(state):
    try:
        os.setxattr(".", "user.probe", b"")
    except OSError, AttributeError:
        pytest.skip("this disk has no extended attributes")
    for text in "abcdef":
        write("out", text)
        write("m", text, backup=True)
        shutil.rmtree(state / "vidtag")
        if text == "c":
            Path("out").write_text("corrected")
    assert contents() == {"out": "f", "out.kept-1": "corrected", "m": "f", "m.bak": "e"}


def test_an_output_that_the_user_put_aside_is_theirs():
    write("m", "best")
    Path("m").rename("m.bak")
    for text in "ab":
        write("m", text, backup=True)
    assert contents() == {"m": "b", "m.bak": "a", "m.kept-1.bak": "best"}


def test_a_damaged_ledger_loses_nothing_and_heals(state, monkeypatch):
    monkeypatch.delattr(os, "setxattr", raising=False)
    write("out", "a")
    (state / "vidtag" / "written.sqlite").write_text("damaged" * 100)
    for text in "bcd":
        write("out", text)
    assert contents() == {"out": "d", "out.kept-1": "a"}


def test_what_cannot_be_replaced_is_refused():
    Path("fixed").write_text("mine")
    Path("fixed").chmod(0o444)
    Path("loop").symlink_to("loop")
    causes = {"fixed": "read-only", "loop": "symbolic links", ".": "folder", "fixed/a": "Not a directory"}
    for name, cause in (causes | dict.fromkeys(["-", os.devnull], "not a regular file")).items():
        with pytest.raises(VidtagError, match=cause):
            write(name, "new")
    assert Path("fixed").read_text() == "mine"


def test_a_link_is_followed_and_a_failure_changes_nothing():
    Path("link").symlink_to("real")
    write("link", "a")
    with pytest.raises(ZeroDivisionError), files.output(Path("link")) as draft:
        draft.write_text(str(1 / 0))
    assert contents() == {"link": "a", "real": "a"}
    assert Path("link").is_symlink()


def test_drafts_are_private_and_files_keep_their_permissions():
    Path("usual").touch()
    with files.output(Path("out")) as draft:
        draft.write_text("a")
        assert mode(draft) == 0o600
    assert mode("out") == mode("usual")
    Path("out").chmod(0o640)
    write("out", "b", backup=True)
    assert mode("out") == mode("out.bak") == 0o640


def test_the_draft_of_a_killed_run_goes_and_that_of_a_live_one_stays():
    script = (
        "from vidtag import files; from pathlib import Path\n"
        "with files.output(Path('out')) as draft: print(draft.name, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", script], **pipes) as live,
        subprocess.Popen([sys.executable, "-c", script], **pipes) as killed,
    ):
        in_use, _ = live.stdout.readline().strip(), killed.stdout.readline()
        killed.kill()
        killed.wait()
        for name, age in ((".vidtag-0a.tmp", (0, 0)), (".vidtag-0b.tmp", None)):  # from another machine
            Path(name).touch()
            os.utime(name, age)
        write("other", "a")
        assert set(contents()) == {"other", in_use, ".vidtag-0b.tmp"}
        live.communicate("\n")
