"""Rerun the experiments of the two papers, and print Markdown tables.

    python scripts/experiments DATA [methods] [half] [relevance]

DATA holds mil/*.npz (X: instances, bag: each one's bag, Y: bags x labels), and the folders ucf and msrvtt,
each with videos/, train.csv and test.csv. docs/methods.md explains the experiments.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from systems import LEARNERS, Answer, answer, answer_tsvm, pick
from tasks import BINARY, MULTI_LABEL, VIDEOS, Task, by_frame_tags, load, splice

from vidtag.errors import VidtagError
from vidtag.learners import RelaxedMIL
from vidtag.measures import MEASURES, measures

SETS = BINARY + MULTI_LABEL + VIDEOS
FIVE = ("hamming_loss", "one_error", "coverage", "ranking_loss", "average_precision")
TABLE_1 = ("svm", "tsvm", "migraph", "mimlsvm+", "s-c2b", "c2b", "mc2b")
ALPHAS = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0, None)
DRAWS = 5
"""The video sets are small, so each repeat splices them this many times."""

Trial = tuple[np.ndarray, dict[str, Answer]]
"""The true tags of the test bags, and each system's answer."""


def ask(system: str, task: Task) -> Answer:
    return answer_tsvm(task) if system == "tsvm" else answer(LEARNERS[system], task)


def methods(tasks: list[Task], name: str, systems: list[str] | None, seed: int) -> Iterator[Trial]:
    """Every system on the sets as they are."""
    for task in tasks:
        answers = {system: ask(system, task) for system in systems or [*LEARNERS, "tsvm"]}
        if not systems:
            every = list(answers.values())
            answers |= {"best by inner CV": pick(every, 1), "mean of the best three": pick(every, 3)}
        yield task.test.Y, answers


def half(tasks: list[Task], name: str, systems: list[str] | None, seed: int) -> Iterator[Trial]:
    """The M-C2B paper's Table 1, on videos with two one-frame cutaways, so that frames have known tags."""
    rng = np.random.default_rng(seed)
    for task in tasks * (DRAWS if name in VIDEOS else 1):
        (train, frame_tags), (test, _) = (splice(part, (None, 1, 1), rng) for part in (task.train, task.test))
        seen = [rng.permutation(tags)[: (len(tags) + 1) // 2].any(axis=0) for tags in frame_tags]
        whole, halved = Task(train, test, task.blocks), replace(train, Y=np.array(seen))
        answers = {}
        for system in systems or TABLE_1:
            given = by_frame_tags(train, frame_tags) if system in ("svm", "tsvm") else train
            answers[f"{system}, all frames"] = ask(system, replace(whole, train=given))
            answers[f"{system}, half"] = ask(system, replace(whole, train=halved))
        yield test.Y, answers


def relevance(tasks: list[Task], name: str, systems: list[str] | None, seed: int) -> Iterator[Trial]:
    """The relaxed-MIL paper's Table 1. Three videos are joined, so that a tag covers a third of each."""
    rng = np.random.default_rng(seed)
    learners = {f"network, α = {'CV' if a is None else a}": RelaxedMIL(a, hidden_units=5) for a in ALPHAS}
    learners |= {
        system: LEARNERS[system] for system in ("strict-mil", "supervised", "relaxed-mil", "kde", "krm")
    }
    if systems:
        learners = {system: LEARNERS[system] for system in systems}
    for task in tasks * (DRAWS if name in VIDEOS else 1):
        if name in VIDEOS:
            task = Task(*(splice(part, [None] * 3, rng)[0] for part in (task.train, task.test)), task.blocks)
        yield task.test.Y, {system: answer(learner, task) for system, learner in learners.items()}


EXPERIMENTS = {
    "methods": (methods, SETS, "moments"),
    "half": (half, MULTI_LABEL + VIDEOS, "moments"),
    "relevance": (relevance, SETS, "histogram+tamura"),
}


def run(experiment: str, options: argparse.Namespace) -> None:
    trials, sets, spec = EXPERIMENTS[experiment]
    sets, spec = [name for name in sets if name in options.sets], options.features or spec
    figures: dict[str, dict[str, list[dict[str, float]]]] = defaultdict(lambda: defaultdict(list))
    for name in sets:
        for seed in range(options.repeats if name in BINARY else 1):
            print(f"{experiment}: {name}", file=sys.stderr, flush=True)
            for Y, answers in trials(load(options.data, name, spec, seed), name, options.systems, seed):
                for system, each in answers.items():
                    accuracy = {"accuracy": np.mean((each.proba >= 0.5) == Y)}
                    figures[system][name].append(measures(Y, each.proba, each.chosen) | accuracy)

    def mean(system: str, names: list[str], measure: str) -> float:
        return float(np.mean([np.mean([trial[measure] for trial in figures[system][n]]) for n in names]))

    def headline(name: str) -> str:
        if experiment != "methods" or name in VIDEOS:
            return "mAP"
        return "accuracy" if name in BINARY else "average_precision"

    columns = {name: ([name], headline(name)) for name in sets}
    binary, several = [n for n in sets if n in BINARY], [n for n in sets if n not in BINARY]
    if binary:
        columns["binary mean"] = binary, headline(binary[0])
    if several:
        columns |= {MEASURES[measure]: (several, measure) for measure in ("mAP", *FIVE)}
    print(f"\n## {experiment} (video features: {spec})\n")
    print("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for system in figures:
        print(f"| {system} | " + " | ".join(f"{mean(system, *c):.3f}" for c in columns.values()) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("experiments", nargs="*", help=f"any of {', '.join(EXPERIMENTS)}; default: all")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--systems", nargs="+", choices=LEARNERS, metavar="NAME", help="only these rows")
    parser.add_argument("--features", help="for the video sets; default: those of the experiment's paper")
    parser.add_argument("--repeats", type=int, default=1, help="of the binary sets' cross-validation")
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
