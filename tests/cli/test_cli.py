"""The commands and the Python API, end to end."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import films
import pytest
import tiny_encoder
from command import VIDTAG, json_lines, vidtag
from typer.main import get_command

import vidtag as api
from vidtag import export
from vidtag.cli.commands import app
from vidtag.cli.options import Tagging, choose_format
from vidtag.learners import NAMES

CLASSIC = ("--features", "classic")


@pytest.fixture
def clip(tmp_path):
    """Red, blue and green, in a texture that no model was trained on."""
    shots = (("red", 30), ("blue", 30), ("green", 30))
    return films.write(tmp_path / "clip.mp4", films.story(shots=shots, seed=99))


def test_train_then_tag_says_what_and_when(library, clip):
    trained = vidtag("train", "videos", "tags.csv", *CLASSIC)
    assert trained.stdout.splitlines()[1].split()[:5] == ["blue", "6", "1.00", "1.00", "1.00"]
    assert trained.stdout in vidtag("info").stdout
    (result,) = json_lines("tag", "clip.mp4")
    assert " ".join(result) == "path status message duration scores tags segments source recorded"
    assert (result["path"], result["duration"]) == ("clip.mp4", 3.6)
    assert sorted(result["tags"]) == ["blue", "green", "red"]
    ranges = [(each["tag"], each["start"], each["end"]) for each in result["segments"]]
    assert ranges == [("red", 0, 1.2), ("blue", 1.2, 2.4), ("green", 2.4, 3.6)]
    assert all(each["start"] <= each["best_time"] < each["end"] for each in result["segments"])
    assert dataclasses.asdict(api.load("models/default.vidtag").tag("clip.mp4")) == result


def test_the_same_input_gives_the_same_file_and_another_keeps_a_backup(library, model_path):
    vidtag(
        "train",
        "videos",
        "tags.csv",
        *CLASSIC,
        "-o",
        "new/m.vidtag",
        "--jobs",
        "1",
        "--learner",
        "Relaxed-MIL",
    )
    assert Path("new/m.vidtag").read_bytes() == model_path.read_bytes()
    api.train("videos", "tags.csv", features="histogram").save("new/m.vidtag")
    assert Path("new/m.vidtag.bak").read_bytes() == model_path.read_bytes()


@pytest.mark.parametrize("learner", NAMES)
def test_every_learner_trains_saves_loads_and_tags(library, clip, learner):
    model = api.train("videos", "tags.csv", features="classic", learner=learner)
    model.save("m.vidtag")
    result = api.load("m.vidtag").tag(clip)
    assert result == model.tag(clip)
    assert min(result.scores, key=result.scores.get) == "violet"


def test_the_format_is_named_or_comes_from_the_extension():
    def choose(format, name):
        return choose_format(format, name and Path(name), export.FORMATS, export.EXTENSIONS)

    assert [choose(None, None), choose(None, "a.CSV"), choose("HTML", "a.csv")] == ["table", "csv", "html"]
    with pytest.raises(api.VidtagError, match=r"'a\.mp4'.*--format"):
        choose(None, "a.mp4")
    with pytest.raises(api.VidtagError, match=r"table.*'pdf'"):
        choose("pdf", None)


def test_a_rare_tag_or_a_broken_video_does_not_stop_training(library):
    (library / "broken.mp4").write_text("not a video")
    table = Path("tags.csv").read_text().replace("red;blue", "red;blue;once") + "broken.mp4,red\n"
    Path("tags.csv").write_text(table)
    done = vidtag("train", "videos", "tags.csv", *CLASSIC, status=1)
    assert "examples: 'once'" in done.stderr
    assert "broken.mp4" in done.stderr
    assert api.load().tags == ["blue", "green", "red", "violet"]


def test_labels_reach_the_results_and_the_sidecars_and_outlast_another_model(library):
    Path("tags.csv").write_text(Path("tags.csv").read_text().replace("red;blue", "red;kitchen"))
    vidtag("train", "videos", "tags.csv", *CLASSIC)
    (result,) = json_lines("tag", "videos/red-blue.mp4", "--threshold", "0", "--write", "xmp,nfo,vtt")
    assert (result["tags"], result["source"]) == (["red", "kitchen"], "label")
    Path("tags.csv").write_text(Path("tags.csv").read_text().replace("red-blue.mp4,red;kitchen\n", ""))
    api.train("videos", "tags.csv", features="histogram").save()
    (result,) = json_lines("tag", "videos/red-blue.mp4", "--threshold", "0", "--write", "xmp,nfo,vtt")
    assert "green" in result["tags"]
    sidecars = [path.read_text() for path in library.glob("red-blue.*") if path.suffix != ".mp4"]
    assert [("kitchen" in text, "green" in text) for text in sidecars] == [(True, False)] * 3


def test_one_tags_threshold_wins_over_that_of_all_and_over_a_recall(model_path):
    def thresholds(*given, recall=None):
        return Tagging(model_path, threshold=list(given), recall=recall).load(None).thresholds

    assert thresholds(" Red = .2", "0.9") == {"blue": 0.9, "green": 0.9, "red": 0.2, "violet": 0.9}
    for_recall = api.load(model_path).with_thresholds(recall=0.99).thresholds
    assert thresholds("red=0.2", recall=0.99) == for_recall | {"red": 0.2} != thresholds("red=0.2")
    for wrong, cause in (
        ("fox=0.2", "no tag 'fox'"),
        ("red=2", "--threshold takes"),
        ("30%", "0 to 1"),
        ("0,3", "0 to 1"),
        ("nan", "0 to 1"),
    ):
        with pytest.raises(api.VidtagError, match=cause):
            thresholds(wrong)


def test_a_described_tag_is_scored_by_its_description(library, monkeypatch):
    tiny_encoder.use(monkeypatch)
    (plain,) = json_lines("tag", "videos/red-blue.mp4", "--tags", "dog")
    (named,) = json_lines("tag", "videos/red-blue.mp4", "--tags", "Rex", "--describe", "rex=dog")
    assert named["scores"] == {"Rex": plain["scores"]["dog"]}


def test_dry_run_lists_every_video_and_trains_nothing(library):
    Path("tags.csv").write_text("file,tags\nred-blue.mp4,once\nblue-red.mp4,\n")
    assert json_lines("train", "videos", "tags.csv", "--dry-run") == [
        {"path": "videos/blue-red.mp4", "tags": []},
        {"path": "videos/red-blue.mp4", "tags": ["once"]},
    ]
    table = vidtag("train", "videos", "tags.csv", "--dry-run").stdout.splitlines()
    assert table[:2] == ["videos/blue-red.mp4: (no tags)", "videos/red-blue.mp4: once"]
    assert table[-1].split() == ["once", "1"]
    assert not Path("models").exists()


def test_its_own_csv_trains_and_is_protected_once_corrected(library, model_path):
    (library / "broken.mp4").write_text("not a video")
    for _ in range(2):
        vidtag("tag", "videos", "--model", model_path, "-o", "out.csv", status=1)
    assert api.train("videos", "out.csv", features="classic").tags == ["blue", "green", "red", "violet"]
    Path("out.csv").write_text(corrected := Path("out.csv").read_text().replace(",ok,", ";mine,ok,", 1))
    done = vidtag("tag", "videos", "--model", model_path, "-o", "out.csv", status=1)
    assert "out.kept-1.csv" in done.stderr
    assert Path("out.kept-1.csv").read_text() == corrected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tag videos --model missing.vidtag", "no model file"),
        ("tag videos --model tags.csv", "not a vidtag model"),
        ("tag missing.mp4 --model MODEL", "no file or folder"),
        ("tag videos --model MODEL --tags a", "not both"),
        ("tag videos --model MODEL --format xml", "--format takes"),
        ("tag videos --model MODEL --write xmp,srt", "--write takes"),
        ("tag videos --write xmp", "not written beside videos"),
        ("sort videos --to out", "Give --model or --tags"),
        ("sort videos --to tags.csv --model MODEL", "not a folder"),
        ("tag videos --model MODEL --describe red=blood", "goes with --tags"),
        ("tag videos --tags ,", "Give from 1"),
        ("tag videos --model MODEL --format csv -o videos/red-blue.mp4", "is a video"),
        ("tag videos --model MODEL --format csv -o videos", "is a folder"),
        ("tag videos --model MODEL -o tags.csv/out.csv", "tags.csv"),
        ("train videos tags.csv -o tags.csv", "not a vidtag model"),
        ("train videos tags.csv -o videos", "is a folder"),
        ("train videos tags.csv --features colour", "no feature 'colour'"),
        ("train videos tags.csv --learner forest", "; not 'forest'"),
        ("evaluate videos tags.csv --format table -o tags.csv", "an input"),
        ("search videos", "Give a text"),
        ("shots videos --jobs 0", "--jobs"),
        ("shots videos --format csv --save-keyframes tags.csv", "not a folder"),
        ("shots videos --save-keyframes My.photoslibrary/k", "belongs to its application"),
    ],
)
def test_a_wrong_call_names_its_cause_and_changes_nothing(library, model_path, arguments, cause):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in library.parent.rglob("*")}

    before = files()
    done = vidtag(*arguments.replace("MODEL", str(model_path)).split(), status=2)
    assert cause in done.stderr
    assert (done.stdout, files()) == ("", before)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk(library, model_path):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*VIDTAG, "tag", "videos", "--model", model_path], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (2, b"Error: No space left on device.\n")


def test_sidecars_only_when_asked_and_a_bad_one_stops_nothing(library, model_path):
    vidtag("tag", "videos", "--model", model_path)
    assert len(list(library.iterdir())) == 12
    (library / "blue-green.nfo").write_text("<movie>")
    done = vidtag("tag", "videos", "--model", model_path, "--write", "xmp, NFO,vtt", status=1)
    assert "1 sidecar could not be written" in done.stderr
    assert len(list(library.iterdir())) == 48


def test_words_and_the_built_in_vocabulary(library, monkeypatch):
    tiny_encoder.use(monkeypatch)
    (result,) = json_lines("tag", "videos/red-blue.mp4", "--tags", "Dog, beach,dog")
    assert list(result["scores"]) == ["Dog", "beach"]
    assert "built-in vocabulary" in vidtag("tag", "videos/red-blue.mp4").stderr


def test_a_model_refuses_other_weights(library, monkeypatch, tmp_path):
    tiny_encoder.use(monkeypatch)
    model = api.train("videos", "tags.csv", features="dinov2")
    tiny_encoder.write_dinov2(tmp_path / "other" / "dinov2", seed=1)
    with pytest.raises(api.VidtagError, match="other encoder weights"):
        model.tag("videos/red-blue.mp4", weights=tmp_path / "other")


def test_a_plain_script_needs_no_main_guard(library, model_path):
    Path("script.py").write_text(
        f"import vidtag\nprint(len(list(vidtag.load({str(model_path)!r}).tag_all('videos'))))"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr) == ("12\n", "")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {"numpy", "av", "cv2", "rich"}),
        ("tag videos --model MODEL", {"sklearn", "scipy", "av", "cv2", "onnxruntime", "lxml", "jinja2"}),
    ],
)
def test_commands_import_only_what_they_use(library, model_path, arguments, unwanted):
    script = "import sys, atexit, vidtag.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    command = [sys.executable, "-c", script, *arguments.replace("MODEL", str(model_path)).split()]
    imported = (
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split()
    )
    assert "typer" in imported
    assert not unwanted.intersection(imported)


def test_the_manual_names_every_command_and_option():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    for name, command in get_command(app).commands.items():
        assert f"vidtag {name}" in manual
        for option in command.params:
            if option.param_type_name == "option":
                assert any(re.search(rf"(?<![\w-]){each}(?![\w-])", manual) for each in option.opts), (
                    option.opts
                )
