"""scripts/experiments runs, and its spliced videos leak nothing."""

import runpy
import sys
from pathlib import Path

import made_up_bags as made_up
import numpy as np
import pytest

from vidtag.learners.cross_fitting import TrainingSet

FOLDER = Path(__file__).parents[2] / "scripts" / "experiments"


@pytest.fixture
def tasks(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    yield __import__("tasks")
    for name in ("tasks", "systems"):
        sys.modules.pop(name, None)


@pytest.fixture
def table(tasks, tmp_path, monkeypatch, capsys):
    """Runs the script on made-up sets, and gives its table's first column by row."""
    bags, Y = made_up.plain(0, videos=24)
    (tmp_path / "mil").mkdir()
    owners = np.repeat(np.arange(24), [len(bag) for bag in bags])
    np.savez(tmp_path / "mil" / "fox.npz", X=np.concatenate(bags), bag=owners, Y=Y[:, :1])
    monkeypatch.setitem(tasks.FOLDS, "fox", 2)

    def videos(folder, table, spec):
        rng = np.random.default_rng([len(folder.name), len(table)])
        labels = np.eye(4)[np.arange(36) % 4]
        signal = 3.5 * (folder.name == "ucf")
        return TrainingSet([rng.normal(signal * y, 1, (2, 4)) for y in labels], labels, np.arange(36))

    monkeypatch.setattr(tasks, "_videos", videos)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["experiments", str(tmp_path), *arguments, "--draws", "1"])
        runpy.run_path(str(FOLDER / "__main__.py"), run_name="__main__")
        lines = [line.split("|") for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
        return {cells[1].strip(): float(cells[2]) for cells in lines[1:]}

    return run


@pytest.mark.parametrize(
    ("experiment", "name", "best"),
    [
        ("methods", "fox", "migraph"),
        ("half", "ucf", "svm, all frames"),
        ("relevance", "ucf", "trained on relevant frames only"),
        ("long", "ucf", "trained on relevant frames only"),
    ],
)
def test_an_experiment_beats_chance_and_gives_the_same_table_from_what_it_kept(
    table, tmp_path, experiment, name, best
):
    arguments = experiment, "--sets", name, "--features", "moments", "--keep", str(tmp_path / "kept")
    rows = table(*arguments)
    assert rows[best] > rows["chance"] + 0.1
    assert (rows["± of a cell"] > 0 or rows[best] == 1) and rows["± of a difference"] < 0.3
    (tmp_path / "mil" / "fox.npz").unlink()
    assert table(*arguments) == rows


def test_spliced_videos_that_share_a_source_share_a_group(tasks):
    sources = np.arange(36) // 2
    videos = TrainingSet([np.full((2, 1), source) for source in sources], np.eye(3)[sources % 3], sources)
    spliced, frame_tags = tasks.splice(videos, [None] * 3, np.random.default_rng(0))
    pairs = {
        (source, group)
        for bag, group in zip(spliced.bags, spliced.groups, strict=True)
        for source in bag[:, 0]
    }
    assert len(spliced.bags) == 12 and len(pairs) == 18 and len(set(spliced.groups)) == 6
    assert np.array_equal(np.concatenate(frame_tags).argmax(axis=1), np.concatenate(spliced.bags)[:, 0] % 3)
