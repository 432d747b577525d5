"""Print the tables of docs/accuracy.md.

    python scripts/accuracy.py DATA

DATA holds the folders msrvtt and ucf, each with videos/, train.csv and test.csv.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from edited_videos import LOOKS, duration_of, render
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import normalize
from tables import print_heading, print_row

from vidtag import defaults, features
from vidtag.bags import Bag
from vidtag.extraction import Resources, extract
from vidtag.jobs import train as training
from vidtag.jobs.dataset import Dataset, gather
from vidtag.labels import read_labels
from vidtag.model import Model, from_words

FEATURES = features.parse(defaults.FEATURES)
EXAMPLES = (2, 5, 10, 15)
DRAWS = 5
NO_SPORT = ("beauty_fashion", "food_drink", "howto", "movie_comedy", "music", "news_events_politics")
"""Categories of msrvtt that stand in for footage with none of ucf's tags."""
BROADER = {
    "ball game": ("basketball", "golf_swing", "soccer_juggling", "tennis_swing"),
    "animal": ("horse_riding", "walking"),
}
"""Tags that overlap ucf's own. Its walkers have dogs."""


@dataclass(frozen=True)
class Task:
    train: Dataset
    test: Dataset
    model: Model


def load(folder: Path) -> Task:
    train, test = (
        gather(read_labels(folder / "videos", folder / table), FEATURES, Resources())
        for table in ("train.csv", "test.csv")
    )
    test = replace(test, tags=train.tags, Y=test.Y[:, [test.tags.index(tag) for tag in train.tags]])
    return Task(train, test, fit(train))


def fit(videos: Dataset) -> Model:
    return training.fit(videos, defaults.LEARNER, seed=0)


def only(videos: Dataset, spec: str) -> Dataset:
    """The same keyframes with fewer features."""
    names = features.parse(spec)
    columns = np.r_[tuple(features.blocks(FEATURES)[name] for name in names)]
    bags = [replace(bag, features=bag.features[:, columns]) for bag in videos.bags]
    return replace(videos, bags=bags, features=names)


def renamed(videos: Dataset) -> Dataset:
    return replace(videos, tags=[f"t{index:02}" for index in range(len(videos.tags))])


def scores(model: Model, videos: Dataset) -> np.ndarray:
    return np.array([model.predictor.predict(bag.features)[0] for bag in videos.bags])


def chosen(model: Model, videos: Dataset) -> np.ndarray:
    return scores(model, videos) >= model.predictor.thresholds


def mean_ap(model: Model, videos: Dataset) -> float:
    return average_precision_score(videos.Y, scores(model, videos))


def f1(model: Model, videos: Dataset) -> float:
    return f1_score(videos.Y, chosen(model, videos), average="micro")


def probe(train: Dataset, test: Dataset) -> float:
    """mAP of logistic regression on each video's mean SigLIP embedding."""
    X, unseen = (
        normalize([bag.features.mean(axis=0, dtype=float) for bag in only(videos, "siglip").bags])
        for videos in (train, test)
    )
    regression = LogisticRegression(C=10).fit(X, train.Y.argmax(axis=1))
    return average_precision_score(test.Y, regression.decision_function(unseen))


SYSTEMS: dict[str, Callable[[Dataset, Dataset], float]] = {
    "default": lambda train, test: mean_ap(fit(train), test),
    "tags renamed t00, t01, ...": lambda train, test: mean_ap(fit(renamed(train)), test),
    "linear probe": probe,
    "`classic`": lambda train, test: mean_ap(fit(only(train, "classic")), only(test, "classic")),
}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_heading(*header)
    for row in rows:
        print_row(*row)


def headline(task: Task) -> dict[str, float]:
    words, mc2b = from_words(task.train.tags), training.fit(only(task.train, "classic"), "mc2b", seed=0)
    return {f"mAP, {name}": system(task.train, task.test) for name, system in SYSTEMS.items()} | {
        "mAP, `classic` with `mc2b`": mean_ap(mc2b, only(task.test, "classic")),
        "mAP, `--tags` and no training": mean_ap(words, task.test),
        "F1 of the chosen tags, default": f1(task.model, task.test),
        "F1 of the chosen tags, `--tags`": f1(words, task.test),
    }


def by_examples(name: str, task: Task) -> None:
    rng, Y = np.random.default_rng(0), task.train.Y
    counts = [count for count in EXAMPLES if count <= Y.sum(axis=0).min()]
    draws = [
        [
            task.train.subset(np.concatenate([rng.permutation(np.flatnonzero(y))[:count] for y in Y.T]))
            for _ in range(DRAWS if count * Y.shape[1] < len(Y) else 1)
        ]
        for count in counts
    ]
    untrained = {"default": mean_ap(from_words(task.train.tags), task.test)}
    rows = [
        [
            label,
            untrained.get(label, ""),
            *(np.mean([system(few, task.test) for few in each]) for each in draws),
        ]
        for label, system in SYSTEMS.items()
    ]
    print_table([f"{name}: mAP by examples a tag", "0", *map(str, counts)], rows)


def strangers(task: Task) -> dict[str, float]:
    """Train three times, each time without a third of the tags and their videos."""
    found, untagged = [], []
    for third in range(3):
        kept = np.flatnonzero(np.arange(len(task.train.tags)) % 3 != third)
        train = replace(task.train, tags=[task.train.tags[i] for i in kept], Y=task.train.Y[:, kept])
        given = chosen(fit(train.subset(np.flatnonzero(train.Y.any(axis=1)))), task.test)
        found.extend(given[task.test.Y[:, kept]])
        untagged.extend(~given[~task.test.Y[:, kept].any(axis=1)].any(axis=1))
    return {
        "A third of the classes left out: their videos that get no tag": np.mean(untagged),
        "A third of the classes left out: recall of the others": np.mean(found),
    }


def overlapping(task: Task) -> float:
    def broadened(videos: Dataset) -> Dataset:
        extra = [videos.Y[:, np.isin(videos.tags, members)].any(axis=1) for members in BROADER.values()]
        return replace(videos, tags=[*videos.tags, *BROADER], Y=np.column_stack([videos.Y, *extra]))

    return f1(fit(broadened(task.train)), broadened(task.test))


def rendered(films: Sequence[Sequence[Path]], look: str | None = None) -> list[Bag]:
    """The bags of new video files, each made by joining some clips."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [render(clips, Path(folder, f"{index}.mp4"), look) for index, clips in enumerate(films)]
        return list(extract(paths, FEATURES, Resources()))


def time_ranges(task: Task, films: list[list[Path]], title: str) -> dict[str, float]:
    """A tag is right if its best moment is inside a clip that has it."""
    tag_of = {path: task.test.tags[y.argmax()] for path, y in zip(task.test.paths, task.test.Y, strict=True)}
    right = given = present = 0
    overlaps = []
    for clips, bag in zip(films, rendered(films), strict=True):
        ends = np.cumsum([0, *map(duration_of, clips)])
        truth = {tag_of[clip]: ends[i : i + 2] for i, clip in enumerate(clips) if clip in tag_of}
        result = task.model.tag_bag(Path(), bag).result
        given, present = given + len(result.tags), present + len(truth)
        for tag in truth.keys() & set(result.tags):
            start, end = truth[tag]
            segments = [segment for segment in result.segments if segment.tag == tag]
            right += start <= max(segments, key=lambda segment: segment.score).best_time <= end
            shared = sum(max(0, min(end, each.end) - max(start, each.start)) for each in segments)
            overlaps.append(shared / (end - start + sum(each.end - each.start for each in segments) - shared))
    return {
        f"{title}: precision": right / max(1, given),
        f"{title}: recall": right / present,
        f"{title}: F1": 2 * right / (given + present),
        f"{title}: overlap in time (IoU) of the tags found": np.mean(overlaps),
    }


def three_clips(videos: Dataset) -> list[list[Path]]:
    """Every video once, in threes of different tags."""
    rng = np.random.default_rng(0)
    by_tag = np.array([rng.permutation(np.flatnonzero(y)) for y in videos.Y.T])
    rows = np.concatenate([rng.permutation(column) for column in by_tag.T])
    return [[videos.paths[row] for row in three] for three in rows.reshape(-1, 3)]


def one_tenth(videos: Dataset, filler: Dataset) -> list[list[Path]]:
    """Every other video, somewhere in at least nine times as much filler."""
    rng, films = np.random.default_rng(0), []
    for path in videos.paths[::2]:
        order = rng.permutation(len(filler.paths))
        seconds = np.cumsum([filler.bags[row].duration for row in order])
        clips = [filler.paths[row] for row in order[: np.searchsorted(seconds, 9 * duration_of(path)) + 1]]
        clips.insert(rng.integers(len(clips) + 1), path)
        films.append(clips)
    return films


def by_look(task: Task) -> None:
    """Give one video of each category a colour cast and one grain, under names that say nothing."""

    def restyled(videos: Dataset) -> Dataset:
        bags, extra = list(videos.bags), np.zeros((len(videos.bags), len(LOOKS)), bool)
        for index, look in enumerate(LOOKS):
            rows = [np.flatnonzero(y)[index] for y in videos.Y.T]
            for row, bag in zip(rows, rendered([[videos.paths[row]] for row in rows], look), strict=True):
                bags[row], extra[row, index] = bag, True
        return replace(videos, bags=bags, tags=[*videos.tags, "t00", "t01"], Y=np.hstack([videos.Y, extra]))

    train, test = restyled(task.train), restyled(task.test)
    rows = []
    for spec in ("classic", "siglip", defaults.FEATURES):
        found = scores(fit(only(train, spec)), only(test, spec))
        each = average_precision_score(test.Y, found, average=None)
        rows.append([f"`{spec}`", each[: -len(LOOKS)].mean(), *each[-len(LOOKS) :]])
    print_table(["msrvtt: AP", "categories", *LOOKS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    logging.disable(logging.WARNING)
    tasks = {name: load(data / name) for name in ("msrvtt", "ucf")}
    msrvtt, ucf = tasks.values()

    def side_by_side(left: dict[str, float], right: dict[str, float]) -> None:
        print_table(["", *tasks], [[label, left.get(label, ""), right[label]] for label in right])

    side_by_side(headline(msrvtt), headline(ucf))
    for name, task in tasks.items():
        by_examples(name, task)
    filler = msrvtt.test.subset(
        np.flatnonzero(msrvtt.test.Y[:, np.isin(msrvtt.test.tags, NO_SPORT)].any(axis=1))
    )
    side_by_side(
        strangers(msrvtt),
        strangers(ucf)
        | {
            "Unrelated videos that get no tag": np.mean(~chosen(ucf.model, filler).any(axis=1)),
            "F1 with two broader tags added": overlapping(ucf),
        },
    )
    side_by_side(
        time_ranges(msrvtt, three_clips(msrvtt.test), "Three clips"),
        time_ranges(ucf, three_clips(ucf.test), "Three clips")
        | time_ranges(ucf, one_tenth(ucf.test, filler), "A tenth"),
    )
    by_look(msrvtt)


if __name__ == "__main__":
    main()
