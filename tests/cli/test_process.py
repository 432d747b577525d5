"""The command among other programs: pipes, closed streams and signals."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command import VIDTAG, vidtag

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses the shell and signals")


@pytest.fixture
def shell(library, model_path):
    """Run `vidtag tag` with more arguments, and redirections."""

    def run(rest, **options):
        command = ["sh", "-c", f'exec "$@" {rest}', "sh", *VIDTAG, "tag", "--model", model_path, "-j", "1"]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=240, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_standard_output_by_any_name_is_added_to_a_log(shell):
    Path("log").write_text("earlier\n")
    for target in ("- >> log", "/dev/stdout >> log", "/dev/fd/3 3>> log"):
        assert shell(f"videos/red-blue.mp4 --format jsonl -o {target}").returncode == 0
    earlier, *lines = Path("log").read_text().splitlines()
    assert (earlier, [json.loads(line)["status"] for line in lines]) == ("earlier", ["ok"] * 3)
    assert not Path("-").exists()


def test_results_and_messages_in_one_file_do_not_overwrite_each_other(shell):
    shell("videos/red-blue.mp4 videos/blue-red.mp4 -o /dev/stdout > log 2>&1")
    lines = Path("log").read_text().splitlines()
    assert lines[0].startswith("videos/red-blue.mp4") and lines[-1].startswith("Videos by tag")


def test_sidecars_are_finished_when_the_reader_has_left(shell, library):
    reader, writer = os.pipe()
    os.close(reader)
    done = shell("videos --write nfo", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr, len(list(library.glob("*.nfo")))) == (2, "", 12)


def test_closed_streams(shell):
    done = shell("videos/red-blue.mp4 >&-")
    assert (done.returncode, done.stderr) == (2, "Error: Standard output is closed.\n")
    assert shell("videos/blue-red.mp4 -o out.jsonl <&- >&- 2>&-").returncode == 0
    assert json.loads(Path("out.jsonl").read_text())["status"] == "ok"


def test_paths_from_standard_input_and_a_summary_unless_quiet(shell, library):
    (library / "red-green.mp4").rename(library / "a\nb.mp4")
    done = shell("- > out", input="videos/red-blue.mp4\r\n\nvideos/blue-green.mp4\n")
    assert "Videos by tag: blue 2, " in done.stderr and "untagged 0" in done.stderr
    done = shell("- -q -o out.json", input="videos/a\nb.mp4\0videos/red-blue.mp4\0")
    paths = [result["path"] for result in json.loads(Path("out.json").read_text())]
    assert (paths, done.stderr) == (["videos/a\nb.mp4", "videos/red-blue.mp4"], "")


@pytest.mark.parametrize(
    ("module", "interrupt"),
    [
        ("typing", "stop()"),
        ("logging", "stop()"),
        ("typer", "stop()"),
        ("typer", "type('A', (), {'__del__': lambda self: stop()})(); [time.sleep(0.1) for _ in range(999)]"),
        ("typer", "try: stop()\n        except KeyboardInterrupt: raise ImportError"),
    ],
    ids=["at once", "before the handlers", "after them", "in a finaliser", "in an extension module"],
)
def test_ctrl_c_during_start_up(module, interrupt):
    script = (
        "import signal, sys, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def stop(): signal.raise_signal(signal.SIGINT)\n"
        "def hook(event, arguments):\n"
        f"    if event == 'import' and arguments[0] == {module!r}:\n"
        f"        {interrupt}\n"
        f"sys.modules.pop({module!r}, None)\n"
        "sys.addaudithook(hook)\n"
        "from vidtag.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, timeout=50)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")


def test_a_terminated_run_removes_its_draft(library, model_path):
    script = (
        "import signal, vidtag.cli, vidtag.export as e\n"
        "e.write = lambda *_: signal.raise_signal(signal.SIGTERM)\n"
        "vidtag.cli.main()"
    )
    arguments = ["tag", "videos", "--model", model_path, "-o", "out/a.csv"]
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == 128 + signal.SIGTERM
    assert not list(Path("out").iterdir())


def test_the_shell_completes_commands_and_options():
    def complete(line):
        asked = {"_VIDTAG_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return vidtag(env=os.environ | asked).stdout.split()

    assert (complete("vidtag so"), complete("vidtag tag --thr")) == (["sort"], ["--threshold"])
