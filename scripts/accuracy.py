"""Print the tables of docs/accuracy.md.

    python scripts/accuracy.py DATA [TABLE...] [--keep DIR]

DATA holds the sets that the page describes. Videos that the script makes are kept in DIR for the next run.
"""

import argparse
import csv
import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from edited_videos import LOOKS, duration_of, render
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import normalize
from tables import print_heading, print_row

import vidtag
from vidtag import features
from vidtag.bags import Bag
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import Resources
from vidtag.jobs.dataset import Dataset, gather
from vidtag.jobs.train import fit
from vidtag.labels import LabelledVideo, read_labels
from vidtag.measures import measures
from vidtag.model import Model, from_words

SETS = ("kinetics", "msrvtt", "ucf", "actions", "sounds", "sky")
EXAMPLES = (1, 2, 5, 10, 15)
DRAWS = 5
TRIPLES = 200
EXCERPTS = ((0, 4), (2, 4), (0, 3), (2, 5), (0, 6))
"""Ways to cut the videos of fixed: the first excerpt's start and their length, in seconds."""
NO_SPORT = ("beauty_fashion", "food_drink", "howto", "movie_comedy", "music", "news_events_politics")
"""Categories of msrvtt that stand in for footage with none of ucf's tags."""
BROADER = {
    "kinetics": {"dancing": ("danc",), "eating": ("eating",), "juggling": ("juggling",)},
    "ucf": {"ball game": ("basketball", "golf", "soccer", "tennis"), "animal": ("horse", "walking")},
}
"""Tags that overlap a set's own, by parts of their names. The walkers of ucf have dogs."""
GERMAN = (
    "Holz hacken,Töpfern,Country-Line-Dance tanzen,Gangnam Style tanzen,Aerobic machen,Sprungtritt,"
    "Basketball Dunking,Karotten essen,Hotdog essen,Speerwurf,mit Feuer jonglieren,Fußball jonglieren,"
    "Posaune spielen,die Faust recken,einen Wagen schieben,auf einem Maultier reiten,Karten mischen,"
    "Stepptanz,Bäume beschneiden,Segway fahren"
)
"""The tags of kinetics in their order, translated by a model."""

Split = tuple[Dataset, Dataset]


@dataclass(frozen=True)
class Outcome:
    """What models said of their test videos, pooled. Each is (videos, tags)."""

    Y: np.ndarray
    scores: np.ndarray
    chosen: np.ndarray

    @property
    def mean_ap(self) -> float:
        return average_precision_score(self.Y, self.scores)

    @property
    def f1(self) -> float:
        return f1_score(self.Y, self.chosen, average="micro")

    @property
    def calibration_error(self) -> str:
        return f"{measures(self.Y, self.scores, self.chosen)['calibration_error']:.3f}"

    @property
    def untagged(self) -> float:
        """Of the videos that have none of the tags."""
        return np.mean(~self.chosen[~self.Y.any(axis=1)].any(axis=1))

    @property
    def recall(self) -> float:
        return np.mean(self.chosen[self.Y])


def outcome(tests: Iterable[tuple[Model, Dataset]]) -> Outcome:
    found = [
        (y, model.predict(bag)) for model, test in tests for y, bag in zip(test.Y, test.bags, strict=True)
    ]
    return Outcome(*map(np.array, zip(*((y, each.scores, each.chosen) for y, each in found), strict=True)))


def trained(splits: Iterable[Split], change: Callable = lambda videos: videos, **options) -> Outcome:
    return outcome((fit(change(train), **options), test) for train, test in splits)


def untrained(splits: Sequence[Split], words: str | None = None) -> Outcome:
    model = from_words(words or splits[0][0].tags)
    return outcome((model, test) for _, test in splits)


def labelled(videos: Dataset, tags: Sequence[str], Y: np.ndarray) -> Dataset:
    return replace(videos, tags=list(tags), Y=Y, known=np.ones_like(Y))


def with_tags(videos: Dataset, columns: np.ndarray) -> Dataset:
    return labelled(videos, [videos.tags[column] for column in columns], videos.Y[:, columns])


def renamed(videos: Dataset) -> Dataset:
    return replace(videos, tags=[f"t{index:02}" for index in range(len(videos.tags))])


def only(spec: str) -> Callable[[Dataset], Dataset]:
    """The same keyframes with fewer features."""
    return lambda videos: replace(videos, features=features.choose(spec))


def probe(splits: Sequence[Split]) -> float:
    """mAP of logistic regression on each video's mean embedding."""

    def means(videos: Dataset) -> np.ndarray:
        name = videos.features.words.name
        return normalize([bag.tracks[name].vectors.mean(axis=0, dtype=float) for bag in videos.bags])

    fits = [
        (LogisticRegression(alpha=0.1).fit(means(train), train.Y.argmax(axis=1)), test)
        for train, test in splits
    ]
    scores = np.vstack([regression.decision_function(means(test)) for regression, test in fits])
    return average_precision_score(np.vstack([test.Y for _, test in splits]), scores)


def print_table(title: str, columns: Mapping[str, Mapping[str, object]]) -> None:
    print_heading(title, *columns)
    for label in dict.fromkeys(label for column in columns.values() for label in column):
        print_row(label, *(column.get(label, "") for column in columns.values()))


@dataclass(frozen=True)
class Tables:
    data: Path
    made: Path
    """The folder for videos that are made here."""

    @cache  # noqa: B019 - there is one instance
    def splits(self, name: str, spec: str | None = None) -> list[Split]:
        """The set's own split or, for kinetics, five folds of one clip a tag."""
        folder = self.data / name
        train, *test = (
            gather(read_labels(folder / "videos", table), features.choose(spec), Resources())
            for table in sorted(folder.glob("t*.csv"), reverse=True)
        )
        if test:
            return [(train, with_tags(test[0], np.array([test[0].tags.index(tag) for tag in train.tags])))]
        fold = (train.Y.cumsum(axis=0)[train.Y] - 1) % 5
        return [
            tuple(train.subset(np.flatnonzero(part)) for part in (fold != k, fold == k)) for k in range(5)
        ]

    @cache  # noqa: B019
    def models(self, name: str) -> list[tuple[Model, Dataset]]:
        return [(fit(train), test) for train, test in self.splits(name)]

    def headline(self) -> None:
        columns = {}
        for name in SETS:
            splits, default = self.splits(name), outcome(self.models(name))
            words, kept = (
                untrained(splits),
                {each for model, _ in self.models(name) for each in model.features},
            )
            columns[name] = {
                "mAP": f"{default.mean_ap:.3f}",
                "F1": default.f1,
                "Calibration error": default.calibration_error,
                "Features kept": ", ".join(sorted({"classic" if f in features.CLASSIC else f for f in kept})),
                "mAP, tags renamed t00, t01, ...": trained(splits, renamed).mean_ap,
                "mAP, `siglip2` alone": trained(splits, only("siglip2")).mean_ap,
                "mAP, `siglip2+closeups`": trained(splits, only("siglip2+closeups")).mean_ap,
                "mAP, linear probe": probe(splits),
                "mAP, `classic`": trained(splits, only("classic")).mean_ap,
                "mAP, `classic` with `mc2b`": trained(splits, only("classic"), learner="mc2b").mean_ap,
                "mAP, `--tags` and no training": f"{words.mean_ap:.3f}",
                "F1, `--tags`": words.f1,
                "Calibration error, `--tags`": words.calibration_error,
            }
        print_table("", columns)

    def encoders(self) -> None:
        columns: dict[str, dict] = {"siglip": {}, "siglip2": {}, "siglip2-large": {}}
        for name, (encoder, figures) in product(("kinetics", "msrvtt"), columns.items()):
            splits = self.splits(name, encoder)
            found = trained(splits)
            figures[f"{name}, trained"], figures[f"{name}, trained: F1"] = found.mean_ap, found.f1
            if len(splits) == 1:
                figures[f"{name}, trained with the two parts swapped"] = trained([splits[0][::-1]]).mean_ap
            tags = {"names alone": splits[0][0].tags} | (
                {"German names alone": GERMAN.split(",")} if name == "kinetics" else {}
            )
            for label, words in tags.items():
                nobody = splits[0][0].subset([])
                model = fit(replace(nobody, tags=words))
                figures[f"{name}, {label}"] = outcome((model, test) for _, test in splits).mean_ap
        print_table("mAP", columns)

    def examples(self) -> None:
        for name in ("msrvtt", "ucf"):
            rng, ((train, test),) = np.random.default_rng(0), self.splits(name)
            columns: dict[str, dict] = {"0": {"default": untrained([(train, test)]).mean_ap}}
            for count in (count for count in EXAMPLES if count <= train.Y.sum(axis=0).min()):
                draws = [
                    [
                        (
                            train.subset(
                                np.concatenate(
                                    [rng.permutation(np.flatnonzero(y))[:count] for y in train.Y.T]
                                )
                            ),
                            test,
                        )
                    ]
                    for _ in range(DRAWS if count * len(train.tags) < len(train.Y) else 1)
                ]
                systems = {
                    "default": lambda few: trained(few).mean_ap,
                    "tags renamed": lambda few: trained(few, renamed).mean_ap,
                    "linear probe": probe,
                } | ({"`classic`": lambda few: trained(few, only("classic")).mean_ap} if count > 1 else {})
                columns[str(count)] = {
                    label: np.mean(list(map(system, draws))) for label, system in systems.items()
                }
            print_table(name, columns)

    def strangers(self) -> None:
        columns: dict[str, dict] = {}
        for name in ("kinetics", "msrvtt", "ucf"):
            splits, rng = self.splits(name), np.random.default_rng(0)
            tags = np.arange(len(splits[0][0].tags))
            three = outcome(self.alone(name, [rng.choice(tags, 3, replace=False) for _ in range(TRIPLES)]))
            most = [outcome(self.alone(name, [tags[tags % 3 != third]])) for third in range(3)]
            columns[name] = {
                "Three tags trained alone: other videos left untagged": f"{three.untagged:.3f}",
                "Three tags trained alone: recall": three.recall,
                "A third of the tags left out: their videos left untagged": np.mean(
                    [m.untagged for m in most]
                ),
                "A third of the tags left out: recall of the others": np.mean([m.recall for m in most]),
            }
            if name in BROADER:
                broad = trained([tuple(broadened(part, BROADER[name]) for part in split) for split in splits])
                columns[name] |= {
                    "With broader tags added: mAP": broad.mean_ap,
                    "With broader tags added: F1": broad.f1,
                }
        unrelated = outcome([(self.models("ucf")[0][0], self.filler())])
        columns["ucf"]["Videos of msrvtt with no sport left untagged"] = np.mean(
            ~unrelated.chosen.any(axis=1)
        )
        print_table("", columns)

    def alone(self, name: str, choices: Sequence[np.ndarray]) -> Iterator[tuple[Model, Dataset]]:
        """Train on some tags' videos. Test on their held-out ones, and on the other tags' videos."""
        splits = self.splits(name)
        for number, columns in enumerate(choices):
            train, test = (with_tags(part, columns) for part in splits[number % len(splits)])
            tagged = train.Y.any(axis=1)
            model = fit(train.subset(np.flatnonzero(tagged)))
            yield model, test
            if len(splits) > 1:
                yield model, train.subset(np.flatnonzero(~tagged))

    def filler(self) -> Dataset:
        test = self.splits("msrvtt")[0][1]
        return test.subset(np.flatnonzero(test.Y[:, np.isin(test.tags, NO_SPORT)].any(axis=1)))

    def words(self) -> None:
        person, msrvtt = from_words("person"), self.data / "msrvtt"
        figures: dict[str, object] = {
            "kinetics in German: mAP": untrained(self.splits("kinetics"), GERMAN).mean_ap
        }
        for name in ("actions", "sky"):
            found = outcome((person, part) for part in self.splits(name)[0])
            figures[f"`person` is given to this share of {name}"] = found.chosen.mean()
        with (msrvtt / "captions.csv").open(encoding="utf-8") as file:
            captions = list(csv.DictReader(file))
        firsts = (vidtag.search(row["caption"], msrvtt / "videos", top=1).hits for row in captions)
        right = [
            bool(hits) and Path(hits[0].path).name == row["file"]
            for hits, row in zip(firsts, captions, strict=True)
        ]
        figures["Search by each caption of msrvtt: its video comes first"] = np.mean(right)
        print_table("", {"No training": figures})

    def ranges(self) -> None:
        columns = {
            name: self.joined(name, three_clips(self.splits(name)[0][1]), "Three clips")
            for name in ("msrvtt", "ucf")
        }
        columns["ucf"] |= self.joined("ucf", one_tenth(self.splits("ucf")[0][1], self.filler()), "A tenth")
        for name, figures in columns.items():
            figures["One clip: share of it that its tag covers"] = self.covered(name)
        print_table("", columns)

    def covered(self, name: str) -> float:
        """Of the test clips that get their tag."""
        ((model, test),) = self.models(name)
        shares = [
            sum(each.end - each.start for each in result.segments if each.tag == tag) / result.duration
            for result, y in zip(model.tag_all(test.paths), test.Y, strict=True)
            if (tag := test.tags[y.argmax()]) in result.tags
        ]
        return np.mean(shares)

    def joined(self, name: str, films: list[list[Path]], title: str) -> dict[str, float]:
        """A tag is right if its best moment is inside a clip that has it."""
        ((model, test),) = self.models(name)
        tag_of = {path: test.tags[y.argmax()] for path, y in zip(test.paths, test.Y, strict=True)}
        right = given = present = 0
        overlaps = []
        paths = [self.video(f"{name}-{title}-{number}", clips) for number, clips in enumerate(films)]
        for clips, result in zip(films, model.tag_all(paths), strict=True):
            ends = np.cumsum([0, *map(duration_of, clips)])
            truth = {tag_of[clip]: ends[i : i + 2] for i, clip in enumerate(clips) if clip in tag_of}
            given, present = given + len(result.tags), present + len(truth)
            for tag in truth.keys() & set(result.tags):
                segments = [segment for segment in result.segments if segment.tag == tag]
                right += (
                    truth[tag][0]
                    <= max(segments, key=lambda segment: segment.score).best_time
                    <= truth[tag][1]
                )
                overlaps.append(overlap([(each.start, each.end) for each in segments], [truth[tag]]))
        return {
            f"{title}: precision": right / max(1, given),
            f"{title}: recall": right / present,
            f"{title}: F1": 2 * right / (given + present),
            f"{title}: overlap in time (IoU) of the tags found": np.mean(overlaps),
        }

    def visits(self) -> None:
        folder = self.data / "fixed"
        videos = read_labels(folder, folder / "visits.csv").videos
        cuts = [self.excerpts(videos, *cut) for cut in EXCERPTS]
        models = {
            "Trained on excerpts": map(vidtag.train, cuts),
            "On the tagged ones alone": (
                vidtag.train({path: tags for path, tags in cut.items() if tags}) for cut in cuts
            ),
            "`--tags person,car`": [from_words("person,car")],
        }
        columns, count = {}, sum(len(video.ranges) for video in videos)
        for title, each in models.items():
            separate, extra, overlaps = zip(*(found_visits(model, videos) for model in each), strict=True)
            columns[title] = {
                "Visits found apart from the others": f"{min(separate)} of {count}",
                "Ranges more than there are visits": max(extra),
                "Overlap in time (IoU)": min(overlaps),
            }
        print_table("fixed, at worst", columns)

    def excerpts(self, videos: Sequence[LabelledVideo], first: int, length: int) -> dict[Path, Sequence[str]]:
        """They are tagged if they show a visitor for a second, and untagged if they show none."""
        excerpts = {}
        for video in videos:
            for start in range(first, int(duration_of(video.path)) - length + 1, length):
                end = start + length
                seen = sum(max(0, min(each.end, end) - max(each.start, start)) for each in video.ranges)
                if not 0 < seen < 1:
                    path = self.video(f"{video.path.stem}-{start}-{length}", [video.path], part=(start, end))
                    excerpts[path] = video.tags if seen else []
        return excerpts

    def looks(self) -> None:
        """Give one video of each category a colour cast and one grain, under names that say nothing."""

        def restyled(videos: Dataset) -> Dataset:
            bags, extra = list(videos.bags), np.zeros((len(videos.bags), len(LOOKS)), bool)
            for index, look in enumerate(LOOKS):
                rows = [np.flatnonzero(y)[index] for y in videos.Y.T]
                paths = [
                    self.video(f"{videos.paths[row].stem}-{look}", [videos.paths[row]], look=look)
                    for row in rows
                ]
                made: Iterable[Bag] = extract(paths, videos.features)
                for row, bag in zip(rows, made, strict=True):
                    bags[row], extra[row, index] = bag, True
            return labelled(
                replace(videos, bags=bags), [*videos.tags, "t00", "t01"], np.hstack([videos.Y, extra])
            )

        splits, columns = [tuple(map(restyled, self.splits("msrvtt")[0]))], {}
        for title, change in {
            "default": lambda v: v,
            "`classic`": only("classic"),
            "`siglip2`": only("siglip2"),
        }.items():
            found = trained(splits, change)
            each = average_precision_score(found.Y, found.scores, average=None)
            columns[title] = {
                "categories": each[: -len(LOOKS)].mean(),
                **dict(zip(LOOKS, each[-len(LOOKS) :], strict=True)),
            }
        print_table("AP on msrvtt", columns)

    def video(self, name: str, clips: Sequence[Path], **options) -> Path:
        path = self.made / f"{name}.mp4"
        return path if path.exists() else render(clips, path, **options)


def broadened(videos: Dataset, broader: Mapping[str, Sequence[str]]) -> Dataset:
    members = [[any(part in tag for part in parts) for parts in broader.values()] for tag in videos.tags]
    return labelled(videos, [*videos.tags, *broader], np.hstack([videos.Y, videos.Y @ np.array(members)]))


def found_visits(model: Model, videos: Sequence[LabelledVideo]) -> tuple[int, int, float]:
    """How many visits have a range of their own, how many ranges are too many, and the mean overlap."""
    separate, extra, overlaps = 0, 0, []
    for video in videos:
        segments = model.tag(video.path).segments
        found = np.array([(s.start, s.end) for s in segments if s.tag in video.tags]).reshape(-1, 2)
        truth = np.array([(each.start, each.end) for each in video.ranges])
        meets = (found[:, :1] < truth[:, 1]) & (truth[:, 0] < found[:, 1:])
        separate += meets[meets.sum(axis=1) == 1].any(axis=0).sum()
        extra += max(0, len(segments) - len(truth))
        overlaps.append(overlap(found, truth))
    return separate, extra, np.mean(overlaps)


def overlap(found: Sequence, truth: Sequence) -> float:
    """Intersection over union of two sets of time ranges."""
    shared = sum(max(0, min(a[1], b[1]) - max(a[0], b[0])) for a in found for b in truth)
    return shared / (sum(end - start for start, end in [*found, *truth]) - shared)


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


def main() -> None:
    names = ["headline", "encoders", "examples", "strangers", "words", "ranges", "visits", "looks"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("tables", nargs="*", metavar="TABLE", default=names, help=", ".join(names))
    parser.add_argument("--keep", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        tables = Tables(arguments.data, arguments.keep or Path(scratch))
        tables.made.mkdir(exist_ok=True)
        for name in arguments.tables:
            getattr(tables, name)()


if __name__ == "__main__":
    main()
