"""What every source of labels comes down to: statements, gathered by video."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vidtag.errors import VidtagError
from vidtag.text import clock, quoted, tag_key

MAX_TAGS = 100_000
REVIEW = "To make tags from nothing, use `vidtag review`."

Split = Literal["train", "test"]
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "holdout", "hold-out", "hold out", "eval", "evaluation"], "test"),
}


class NoLabels(VidtagError):
    """The videos were found, but none has a tag."""


@dataclass(frozen=True, order=True)
class TimeRange:
    """Where in a video a tag is or, if not `present`, where it is not. An instant starts where it ends."""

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
    """Tags to which `complete` does not apply. For one among `tags`, that is the time outside its ranges."""
    ranges: tuple[TimeRange, ...] = ()
    """The tag of a present range is among `tags`. A denied range says nothing about the rest of the video."""

    def has(self, tag: str) -> bool | None:
        """None if the person did not say."""
        if tag in self.tags:
            return True
        return False if tag in self.denied or self.is_complete_for(tag) else None

    def is_complete_for(self, tag: str) -> bool:
        """Whether the tag is absent wherever it is not said to be."""
        return self.complete and tag not in self.unknown

    def summary(self) -> str:
        """`cat 0:01.0-0:02.5; not dog; fox?`"""
        times = defaultdict(list)
        for each in self.ranges:
            name = each.tag if each.present else f"not {each.tag}"
            times[name].append("-".join(map(clock, sorted({each.start, each.end}))))
        names = dict.fromkeys([*self.tags, *times, *(f"not {tag}" for tag in sorted(self.denied))])
        parts = [f"{name} {', '.join(times[name])}".rstrip() for name in names] or ["(no tags)"]
        parts += [f"{tag}?" for tag in sorted(self.unknown) if self.has(tag) is None]
        return "; ".join(parts if self.complete else [*parts, "others unknown"])


@dataclass(frozen=True)
class Labels:
    """Labelled videos, sorted by path, and the tags they use, sorted without regard to case."""

    videos: list[LabelledVideo]
    tags: list[str]
    description: str
    """Which shape and columns were understood."""
    unreadable: Sequence[tuple[Path, str]] = ()
    """Folders that could not be listed, and why."""


class Statement(NamedTuple):
    """One thing that a source says: a video has these tags, lacks them, or (None) may have them."""

    path: Path
    tags: tuple[str, ...]
    present: bool | None = True
    span: tuple[float, float] | None = None
    group: str | None = None
    split: Split | None = None
    place: str = ""
    """Where it is said, such as `line 7`."""
    was: bool | Literal["?"] | None = None
    """For an answer, what the person's own labels said about its tags when it was given."""


def splits_for(names: Iterable[str]) -> dict[str, Split]:
    """What each of the keys of `SPLIT_NAMES` in `names` means, given the others.

    vidtag validates by cross-validation, so a validation set trains, unless there is no other test set.
    """
    parts = {name: SPLIT_NAMES[tag_key(name)] for name in set(names)}
    held_out = "test" if "test" in parts.values() else "val"
    return {name: "test" if part == held_out else "train" for name, part in parts.items()}


def collect(statements: Sequence[Statement], description: str, *, complete: bool = True) -> Labels:
    """Gather one source's statements by video. Tags and groups are spelled as they most often are."""
    tags = commonest_spellings(tag for said in statements for tag in said.tags)
    groups = commonest_spellings(said.group for said in statements if said.group)
    by_path = defaultdict(list)
    for said in statements:
        by_path[said.path].append(said)
    return labels_of([_video(same, tags, groups, complete) for same in by_path.values()], description)


def _video(
    statements: list[Statement], spelling: dict[str, str], groups: dict[str, str], complete: bool
) -> LabelledVideo:
    """A no or a doubt about a stretch of time says nothing about the video as a whole."""
    tags: dict[bool | None, list[str]] = {True: [], False: [], None: []}
    ranges: set[TimeRange] = set()
    for said in statements:
        spelled = [spelling[tag] for tag in said.tags if tag in spelling]
        if said.present or not said.span:
            tags[said.present] += spelled
        if said.span and said.present is not None:
            ranges.update(TimeRange(tag, *said.span, said.present) for tag in spelled)
    if any(said.present is False for said in statements):
        _check_consistent(statements, spelling)
    path = statements[0].path
    return LabelledVideo(
        path,
        tuple(dict.fromkeys(tags[True])),
        group=agreed(path, "group", [groups.get(said.group) for said in statements if said.group]),
        split=agreed(path, "split", [said.split for said in statements]),
        complete=complete,
        denied=frozenset(tags[False]),
        unknown=frozenset(tags[None]).difference(tags[True], tags[False]),
        ranges=tuple(sorted(ranges)),
    )


def _check_consistent(statements: list[Statement], spelling: dict[str, str]) -> None:
    """Refuse a yes and a no for one tag at one time, by a sweep over their ranges in order of start."""
    # Without times, a no covers everything, and a yes is put before 0, where only such a no meets it.
    default_span = {True: (-1.0, -1.0), False: (-2.0, float("inf"))}
    claims = sorted(
        (spelling[tag], *(said.span or default_span[said.present]), said.present, said.place)
        for said in statements
        if said.present is not None
        for tag in said.tags
        if tag in spelling
    )
    furthest: dict[tuple[str, bool], tuple[float, str]] = {}
    for tag, start, end, present, place in claims:
        other_end, other_place = furthest.get((tag, not present), (start, ""))
        if other_end > start:
            yes, no = (place, other_place) if present else (other_place, place)
            raise VidtagError(
                f"{yes} says that {quoted(statements[0].path.name)} has {quoted(tag)}, "
                f"and {no} says that it does not. Delete one of them, or give them different times."
            )
        furthest[tag, present] = max(furthest.get((tag, present), (end, place)), (end, place))


def labels_of(videos: Iterable[LabelledVideo], description: str, asked: Iterable[str] = ()) -> Labels:
    """A tag that no video has is kept if it was `asked` about, but not if it is just an empty column."""
    videos = sorted(videos, key=lambda video: video.path.parts)
    tags = {tag for video in videos for tag in (*video.tags, *(each.tag for each in video.ranges))}
    tags.update(asked, (tag for video in videos if not video.complete for tag in video.denied))
    if len(tags) > MAX_TAGS:
        raise VidtagError(
            f"There are {len(tags):,} different tags, and the limit is {MAX_TAGS:,}. "
            f"Keep those worth learning in {description}"
        )
    return Labels(videos, sorted(tags, key=tag_key), description)


def commonest_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Map each text that is not blank to its commonest spelling; in a tie, the first."""
    chosen: dict[str, str] = {}
    return {
        text: chosen.setdefault(key, unicodedata.normalize("NFC", text))
        for text, _ in Counter(texts).most_common()
        if (key := tag_key(text))
    }


def agreed(path: Path, what: str, values: list[Any]) -> Any:
    """The one group or split that `values` give a video, or None."""
    given = sorted({tag_key(value): value for value in values if value}.values())
    if len(given) > 1:
        raise VidtagError(
            f"{str(path)!r} is in {what} {given[0]!r} and in {what} {given[1]!r}. Keep it in one."
        )
    return given[0] if given else None
