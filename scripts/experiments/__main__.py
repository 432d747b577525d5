"""Rerun the experiments of the two papers, and print Markdown tables.

    python scripts/experiments DATA [methods] [half] [relevance] [long]

DATA holds mil/*.npz (X: instances, bag: each one's bag, Y: bags x labels), and the folders ucf, msrvtt and
kinetics, each with videos/ and train.csv, and the first two with test.csv. docs/methods.md explains the
experiments.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from systems import LEARNERS, Answer, chance, decide, pooled_as_relaxed, rank, with_frame_tags
from tasks import BINARY, MULTI_LABEL, VIDEOS, Task, lengthen, load, one_a_group, splice

from vidtag import features
from vidtag.errors import VidtagError
from vidtag.learners import RelaxedMIL
from vidtag.measures import MEASURES, sampled_measures

SETS = BINARY + MULTI_LABEL + VIDEOS
FIVE = ("hamming_loss", "one_error", "coverage", "ranking_loss", "average_precision")
FRAME_LEVEL = ("svm", "tsvm", "sml")
PLAIN = ("s-c2b, plain distance", "c2b, plain distance", "mc2b, plain distance")
TABLE_1 = (*FRAME_LEVEL, "migraph", "mimlsvm+", "s-c2b", "c2b", "mc2b", *PLAIN)
ALPHAS = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
DRAWS = {"half": 3, "relevance": 3, "long": 8}
"""The video sets are small, so they are spliced this many times."""
LONG_PARTS, LONG_TAGS = 10, 3
RESAMPLES = 200

Trial = tuple[Task, dict[str, Callable[[], Answer]]]
"""A task, and how to get each row's answer to it."""
Samples = dict[str, dict[str, np.ndarray]]
"""By row and measure: the figure, followed by its values when the test videos are resampled."""


def methods(task: Task, name: str, rng: np.random.Generator, others: list[Task]) -> Trial:
    """Every system on the sets as they are."""
    systems = [system for system in (*LEARNERS, "tsvm") if system not in PLAIN[:2]]
    if name in BINARY:
        return task, {system: partial(decide, system, task) for system in systems}
    ranked = {system: partial(rank, LEARNERS[system], task) for system in systems[:-1]}
    return task, ranked | {"tsvm": partial(decide, "tsvm", task)}


def half(task: Task, name: str, rng: np.random.Generator, others: list[Task]) -> Trial:
    """The M-C2B paper's Table 1, on videos with two one-frame cutaways, so that frames have known tags."""
    task = _spliced(task, (None, 1, 1), rng)
    seen = [rng.permutation(tags)[: (len(tags) + 1) // 2].max(axis=0) for tags in task.frame_tags or ()]
    halved = replace(task, train=replace(task.train, Y=np.array(seen)))
    rows = {}
    for system in TABLE_1:
        rows[f"{system}, all frames"] = partial(decide, system, task, by_frame=system in FRAME_LEVEL)
        rows[f"{system}, half"] = partial(decide, system, halved)
    return task, rows


def relevance(task: Task, name: str, rng: np.random.Generator, others: list[Task]) -> Trial:
    """The relaxed-MIL paper's Table 1. Three videos are joined, so that a tag covers a third of each."""
    if name in VIDEOS:
        task = _spliced(task, [None] * 3, rng)
    learners = {f"network, α = {alpha:g}": RelaxedMIL(alpha, hidden_units=5) for alpha in ALPHAS}
    learners |= {
        system: LEARNERS[system] for system in ("strict-mil", "supervised", "relaxed-mil", "kde", "krm")
    }
    rows = {row: partial(rank, learner, task) for row, learner in learners.items()}
    return task, rows | (_benchmarks(task, 1 / 3) if task.frame_tags else {})


def long(task: Task, name: str, rng: np.random.Generator, others: list[Task]) -> Trial:
    """The relaxed-MIL paper's main claim where it can show: a tag covers one clip in ten."""
    tags = rng.choice(task.train.Y.shape[1], min(LONG_TAGS, task.train.Y.shape[1] - 1), replace=False)
    (train, frame_tags), (test, _) = (
        lengthen(part, tags, [bag for each in rest for bag in one_a_group(each)], LONG_PARTS, rng)
        for part, *rest in zip(*((each.train, each.test) for each in (task, *others)), strict=True)
    )
    task = Task(train, test, task.embedding, frame_tags)
    learners = {f"relaxed-mil, α = {alpha:g}": RelaxedMIL(alpha) for alpha in (0.1, 0.25, 0.5)}
    learners |= {
        system: LEARNERS[system] for system in ("relaxed-mil", "supervised", "strict-mil", "kde", "krm")
    }
    learners |= {system: LEARNERS[system] for system in ("mc2b", "mimlsvm+", "migraph")}
    rows = {row: partial(rank, learner, task) for row, learner in learners.items()}
    return task, rows | _benchmarks(task, 1 / LONG_PARTS)


def _spliced(task: Task, lengths: list[None] | tuple[int | None, ...], rng: np.random.Generator) -> Task:
    (train, frame_tags), (test, _) = (splice(part, lengths, rng) for part in (task.train, task.test))
    return Task(train, test, task.embedding, frame_tags)


def _benchmarks(task: Task, alpha: float) -> dict[str, Callable[[], Answer]]:
    """What choosing critical frames in training gains, and what it could gain if the choice were right."""
    pooled = partial(pooled_as_relaxed, LEARNERS["supervised"], alpha=alpha)
    return {
        "trained on all frames": partial(pooled, task),
        "trained on relevant frames only": partial(pooled, with_frame_tags(task, relevant_only=True)),
    }


EXPERIMENTS = {
    "methods": (methods, BINARY + MULTI_LABEL + VIDEOS[:2], "moments"),
    "half": (half, MULTI_LABEL + VIDEOS[:2], "moments"),
    "relevance": (relevance, BINARY + MULTI_LABEL + VIDEOS[:2], "histogram+tamura"),
    "long": (long, VIDEOS, None),
}


def measure(experiment: str, name: str, spec: str, options: argparse.Namespace) -> Samples:
    """The mean over folds and draws. Errors average out over folds, but draws share their videos."""
    make, sets, _ = EXPERIMENTS[experiment]
    tasks, rng = load(options.data, name, spec), np.random.default_rng(0)
    others = [load(options.data, each, spec)[0] for each in sets if each != name and experiment == "long"]
    draws = (options.draws or DRAWS.get(experiment, 1)) if name in VIDEOS else 1
    found: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for fold in tasks * draws:
        task, rows = make(fold, name, rng, others)
        group_of = np.unique(task.test.groups, return_inverse=True)[1]
        weights = np.vstack([np.ones(len(group_of)), rng.exponential(size=(RESAMPLES, len(group_of)))])
        for row, answers in _answers(task, rows, options.rows, rng):
            for each in answers:
                chosen = each.scores >= each.thresholds
                figures, _ = sampled_measures(task.test.Y, each.scores, chosen, None, weights[:, group_of])
                for key in ("mAP", *FIVE):
                    found[row][key].append(figures[key])

    def mean(trials: list[np.ndarray]) -> np.ndarray:
        values = np.mean(trials, axis=0)
        return values[0] + (values - values[0]) * np.sqrt(draws)

    return {row: {key: mean(trials) for key, trials in figures.items()} for row, figures in found.items()}


def _answers(
    task: Task, rows: dict[str, Callable[[], Answer]], wanted: list[str] | None, rng: np.random.Generator
) -> Iterator[tuple[str, list[Answer]]]:
    yield from ((row, [answer()]) for row, answer in rows.items() if not wanted or row in wanted)
    yield "chance", chance(task, rng)


def kept_or_measured(experiment: str, name: str, spec: str, options: argparse.Namespace) -> Samples:
    path = options.keep and options.keep / f"{experiment}-{name}{f'-{spec}' * (name in VIDEOS)}.json"
    kept = json.loads(path.read_text()) if path and path.exists() else {}
    samples = {row: {key: np.array(values) for key, values in kept[row].items()} for row in kept}
    if options.rows or not kept:
        print(f"{experiment}: {name}", file=sys.stderr, flush=True)
        samples |= measure(experiment, name, spec, options)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(samples, default=np.ndarray.tolist))
    return samples


def run(experiment: str, options: argparse.Namespace) -> None:
    _, sets, spec = EXPERIMENTS[experiment]
    spec = options.features or spec or features.for_words().names[0]
    results = {
        name: kept_or_measured(experiment, name, spec, options) for name in sets if name in options.sets
    }

    def column(names: list[str], key: str) -> dict[str, np.ndarray]:
        rows = [row for row in results[names[0]] if all(row in results[name] for name in names)]
        means = {row: np.mean([results[name][row][key] for name in names], axis=0) for row in rows}
        return {row: 1 - values for row, values in means.items()} if accuracy(names[0]) else means

    def accuracy(name: str) -> bool:
        return experiment == "methods" and name in BINARY

    columns = {}
    binary, several = ([name for name in results if (name in BINARY) == wanted] for wanted in (True, False))
    for names, heading in ((binary, "binary mean"), (several, "mean")):
        key = "hamming_loss" if names and accuracy(names[0]) else "mAP"
        columns |= {name: column([name], key) for name in names}
        if len(names) > 1:
            columns[heading] = column(names, key)
    if several and experiment == "half":
        columns |= {MEASURES[key]: column(several, key) for key in FIVE}
    print(f"\n## {experiment} (video features: {spec})\n")
    print_table(columns)


def print_table(columns: dict[str, dict[str, np.ndarray]]) -> None:
    """The last two rows are standard errors: the median of a cell's, and of that between two cells."""
    rows = list(dict.fromkeys(row for column in columns.values() for row in column))
    rows.sort(key=lambda row: row == "chance")
    lines = {row: [column[row][0] if row in column else None for column in columns.values()] for row in rows}
    cells = [[values[1:] for row, values in column.items() if row != "chance"] for column in columns.values()]
    lines["± of a cell"] = [np.median(np.std(each, axis=1)) if each else None for each in cells]
    gaps = [[np.std(one - other) for one, other in combinations(each, 2)] for each in cells]
    lines["± of a difference"] = [np.median(each) if each else None for each in gaps]
    print("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for row, figures in lines.items():
        texts = ("" if figure is None else f"{figure:.3f}".removeprefix("0") for figure in figures)
        print(f"| {row} | {' | '.join(texts)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("experiments", nargs="*", help=f"any of {', '.join(EXPERIMENTS)}; default: all")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--rows", nargs="+", metavar="NAME", help="only these, named as in the tables")
    parser.add_argument("--features", help="for the video sets; default: the paper's, or the default encoder")
    parser.add_argument("--draws", type=int, help="how often a video set is spliced")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="store each set's figures, and reuse all but --rows"
    )
    options = parser.parse_args()
    if unknown := set(options.experiments) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {min(unknown)!r}; choose from {', '.join(EXPERIMENTS)}")
    try:
        for experiment in options.experiments or EXPERIMENTS:
            run(experiment, options)
    except (VidtagError, FileNotFoundError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
