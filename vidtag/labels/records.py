"""What every shape of tag file comes down to."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from vidtag.errors import VidtagError
from vidtag.text import tag_key

MAX_TAGS = 100_000

Split = Literal["train", "test"]
_Value = TypeVar("_Value", bound=str)

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "holdout", "hold-out", "hold out", "eval", "evaluation"], "test"),
}


@dataclass(frozen=True)
class TimeRange:
    """Where in a video a tag is or, if not `present`, where it is not."""

    tag: str
    start: float
    end: float
    present: bool = True


@dataclass(frozen=True)
class LabelledVideo:
    """What a person said about a video."""

    path: Path
    tags: tuple[str, ...]
    group: str | None = None
    """Related videos share a group, and so a fold."""
    split: Split | None = None
    complete: bool = True
    """Whether what is not mentioned is absent: other tags, and the time outside a tag's ranges."""
    denied: frozenset[str] = frozenset()
    """Tags that it lacks, even if not `complete`."""
    unknown: frozenset[str] = frozenset()
    """Tags about which nothing is said, even if `complete`."""
    ranges: tuple[TimeRange, ...] = ()
    """The tag of a present range is among `tags`. A denied range says nothing about the rest of the video."""

    def has(self, tag: str) -> bool | None:
        """None if the person did not say."""
        if tag in self.tags:
            return True
        return False if tag in self.denied or (self.complete and tag not in self.unknown) else None


@dataclass(frozen=True)
class Labels:
    """Labelled videos, sorted by path, and the tags they use, sorted without regard to case."""

    videos: list[LabelledVideo]
    tags: list[str]
    description: str
    """Which shape and columns were understood."""


def splits_for(names: Iterable[str]) -> dict[str, Split]:
    """What each of the keys of `SPLIT_NAMES` in `names` means, given the others.

    vidtag validates by cross-validation, so a validation set trains, unless there is no other test set.
    """
    parts = {name: SPLIT_NAMES[tag_key(name)] for name in set(names)}
    held_out = "test" if "test" in parts.values() else "val"
    return {name: "test" if part == held_out else "train" for name, part in parts.items()}


def collect(mentions: Sequence[LabelledVideo], description: str) -> Labels:
    """Merge the mentions of each video, and spell each tag and group as it is most often spelled."""
    tags = _commonest_spellings(tag for mention in mentions for tag in mention.tags)
    groups = _commonest_spellings(mention.group for mention in mentions if mention.group)
    vocabulary = sorted(set(tags.values()), key=tag_key)
    if not vocabulary:
        raise VidtagError(f"No video has a tag in {description}")
    if len(vocabulary) > MAX_TAGS:
        raise VidtagError(
            f"There are {len(vocabulary):,} different tags, and the limit is {MAX_TAGS:,}. "
            f"Keep those worth learning in {description}"
        )
    by_path = defaultdict(list)
    for mention in mentions:
        by_path[mention.path].append(mention)
    videos = [
        LabelledVideo(
            path,
            tuple(dict.fromkeys(tags[tag] for mention in same for tag in mention.tags if tag in tags)),
            _agreed(path, "group", [groups.get(mention.group or "") for mention in same]),
            _agreed(path, "split", [mention.split for mention in same]),
        )
        for path, same in sorted(by_path.items(), key=lambda item: item[0].parts)
    ]
    return Labels(videos, vocabulary, description)


def _commonest_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Map each text that is not blank to its commonest spelling; in a tie, the first."""
    counts = Counter(texts).most_common()
    chosen: dict[str, str] = {}
    return {
        text: chosen.setdefault(key, unicodedata.normalize("NFC", text))
        for text, _ in counts
        if (key := tag_key(text))
    }


def _agreed(path: Path, what: str, values: list[_Value | None]) -> _Value | None:
    given = sorted({value for value in values if value})
    if len(given) > 1:
        raise VidtagError(
            f"{str(path)!r} is in {what} {given[0]!r} and in {what} {given[1]!r}. Keep it in one."
        )
    return given[0] if given else None
