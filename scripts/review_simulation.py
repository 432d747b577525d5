"""How many answers the Suggested feed saves: a simulated person answers from a data set's labels.

    python scripts/review_simulation.py DATA [--sets msrvtt kinetics] [--draws 4] [--moments]

Each tag is taught a screen at a time, through the app's own feeds and fits. After each round of screens the
whole model is fitted, and its mAP is taken on videos that were never offered.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import print_heading, print_row

from vidtag import features
from vidtag.app import feeds
from vidtag.app.fitting import Example, fit_tags, score_tag
from vidtag.app.history import Tag
from vidtag.app.library import Stack, Stacker
from vidtag.app.verdicts import WHOLE, Verdict
from vidtag.extraction.settings import Resources
from vidtag.jobs.dataset import Dataset, gather
from vidtag.labels import LabelledVideo, TimeRange, read_labels
from vidtag.measures import measures

ROUNDS = {"msrvtt": 8, "kinetics": 4}


def split(folder: Path, draw: int) -> tuple[Dataset, Dataset]:
    """The videos to answer on, and those to test on. Without a test file, two in five of each tag's."""
    chosen = features.choose("siglip2")
    pool = gather(read_labels(folder / "videos", folder / "train.csv"), chosen, Resources())
    if (folder / "test.csv").exists():
        return pool, gather(read_labels(folder / "videos", folder / "test.csv"), chosen, Resources())
    rng = np.random.default_rng(draw)
    members = (rng.permutation(np.flatnonzero(column)) for column in pool.Y.T)
    test = np.concatenate([rows[: 2 * len(rows) // 5] for rows in members])
    return pool.subset(np.setdiff1d(range(len(pool.Y)), test)), pool.subset(test)


def examples(stack: Stack, tags: Sequence[Tag], said: Sequence[dict[int, Verdict]]) -> list[Example]:
    found = []
    for number in sorted(set().union(*said)):
        about = {tag.name: each[number] for tag, each in zip(tags, said, strict=True) if number in each}
        denied = frozenset(name for name, verdict in about.items() if verdict.whole is False)
        ranges = tuple(TimeRange(name, *r) for name in about.keys() - denied for r in about[name].ranges)
        video = stack.videos[number]
        has = tuple(name for name, verdict in about.items() if verdict.whole)
        labelled = LabelledVideo(video.paths[0], has, complete=False, denied=denied, ranges=ranges)
        found.append((labelled, video.bag))
    return found


def teach(
    pool: Dataset, test: Dataset, feed: str, rounds: int, draw: int, named: bool, moments: bool
) -> list[float]:
    """The mAP before the first screen and after each. A tag that is not `named` starts with one example."""
    rng, stacker = np.random.default_rng(draw), Stacker(pool.features)
    for path, bag in zip(pool.paths, pool.bags, strict=True):
        stacker.add(path, bag)
    stack, rows = stacker.stack(), {bag.digest: row for row, bag in enumerate(pool.bags)}
    truth = pool.Y[[rows[video.bag.digest] for video in stack.videos]]
    tags = [Tag(name if named else f"tag {number}") for number, name in enumerate(pool.tags)]
    said = [{} if named else {int(rng.choice(np.flatnonzero(column))): Verdict(True)} for column in truth.T]

    def score() -> float:
        model = fit_tags(tags, examples(stack, tags, said), replace(pool.features, optional=False))
        scores = np.array([model.predict(bag).scores for bag in test.bags])
        return measures(test.Y, scores, scores >= list(model.thresholds.values()))["mAP"]

    curve = [score()]
    for _ in range(rounds):
        for column, (tag, verdicts) in enumerate(zip(tags, said, strict=True)):
            known = examples(stack, tags, said)
            scores = (None, 0.5) if feed == "random" else score_tag(tag, known, stack, pool.features)
            for keyframe in feeds.choose(feed, stack, *scores, verdicts, (), rng):
                video = stack.videos[stack.owners[keyframe]]
                span = feeds.span_of(video.bag, keyframe - stack.offsets[video.number]) if moments else WHOLE
                before, present = verdicts.get(video.number, Verdict()), bool(truth[video.number, column])
                verdicts[video.number] = before.answered(present, span, video.bag.duration)
        curve.append(score())
    return curve


def answers_to_reach(curve: np.ndarray, level: float) -> float:
    """For each tag, interpolated between screens, from where the curve stays at or above `level`."""
    below = np.flatnonzero(curve < level)
    if len(below) == 0 or below[-1] == len(curve) - 1:
        return np.inf if len(below) else 0
    last = below[-1]
    return feeds.SCREEN * (last + (level - curve[last]) / (curve[last + 1] - curve[last]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=list(ROUNDS), choices=ROUNDS)
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--moments", action="store_true", help="answer for moments, not for whole videos")
    given = parser.parse_args()
    for name in given.sets:
        splits, rounds = [split(given.data / name, draw) for draw in range(given.draws)], ROUNDS[name]
        for named in (True, False):
            title = f"{name}, {'real' if named else 'meaningless'} names: answers a tag"
            print_heading(title, *(str(feeds.SCREEN * n) for n in range(rounds + 1)))
            curves = {}
            for feed in ("random", "suggested"):
                runs = [teach(*pair, feed, rounds, n, named, given.moments) for n, pair in enumerate(splits)]
                curves[feed] = np.mean(runs, axis=0)
                print_row(f"mAP, {feed}", *(f"{value:.3f}" for value in curves[feed]))
            needed = [answers_to_reach(curves["suggested"], level) for level in curves["random"][1:]]
            print_row(
                "Suggested answers for random's mAP",
                "",
                *(f"{n:.0f}" if n < np.inf else "never" for n in needed),
            )


if __name__ == "__main__":
    main()
