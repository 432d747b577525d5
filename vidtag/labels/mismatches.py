"""Report the rows that match no video or several, and the videos that have no row."""

import bisect
import difflib
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.labels.matching import Matches, VideoIndex, file_name, plain_path
from vidtag.text import count, quoted

log = logging.getLogger(__name__)

_MOST_LINES = 100


def report_mismatches(
    rows: Sequence[tuple[str, str]], matches: Matches, index: VideoIndex, *, strict: bool
) -> None:
    """Raise if a name fits two files or, if `strict`, hardly any fits at all; otherwise log what is left out.

    Each of `rows` is a place, such as `line 7`, and the name there.
    """
    files = matches.files
    missing = [(place, name) for place, name in rows if not files[name]]
    ambiguous = [(place, name) for place, name in rows if len(files[name]) > 1]
    listed = {video for fits in files.values() for video in fits[:20]}
    unlisted = [video for video in index.videos if video not in listed] if missing or ambiguous else []
    matched = len(rows) - len(missing)
    # A published data set's table may list far more than the videos at hand, so both shares must be small.
    hardly_any = strict and (not matched or (10 * matched < len(rows) and len(listed) < len(unlisted)))

    lines = []
    if hardly_any:
        share = f"only {matched:,} of its {len(rows):,} rows match" if matched else "no row matches"
        held = f", which holds {count(len(index.videos), 'video')}" if index.roots else ""
        lines.append(
            f"{share} a video in {index.place}{held}. "
            "Check the folder, or name the column of videos with --file-column."
        )
    if ambiguous:
        lines.append(
            f"{count(len(ambiguous), 'row')} could mean several files. Add the folder or the extension:"
        )
        lines += _listing(ambiguous, (f"fits {index.shown(files[name])}" for _, name in ambiguous))
    if missing:
        lines.append(f"{count(len(missing), 'row')} left out for matching no video:")
        near = _nearest_names((name for _, name in missing), index.videos, unlisted)
        hints = (f"(nearest: {index.shown([video])})" if video else "" for video in near)
        lines += _listing(missing[: 5 if hardly_any else None], hints)
    if moved := matches.moved:
        lines.append(
            f"{count(len(moved), 'name')} matched without the folders at the start, "
            f"such as {quoted(moved[0])} to {quoted(files[moved[0]][0])}."
        )
    if hardly_any or ambiguous:
        if unlisted:
            lines.append(without_row(unlisted, index))
        raise VidtagError("\n".join(lines))
    if lines:
        log.log(logging.WARNING if missing else logging.INFO, "%s", "\n".join(lines))


def without_row(videos: Sequence[Path], index: VideoIndex) -> str:
    return f"{count(len(videos), 'video')} left out for having no row: {index.shown(videos)}."


def _listing(rows: Sequence[tuple[str, str]], remarks: Iterable[str]) -> list[str]:
    lines = [
        f"  {place}: {quoted(name)} {remark}".rstrip() if name else f"  {place}: no name"
        for (place, name), remark in zip(rows[:_MOST_LINES], remarks, strict=False)
    ]
    if len(rows) > _MOST_LINES:
        lines.append(f"  and {len(rows) - _MOST_LINES:,} more")
    return lines


def _nearest_names(
    names: Iterable[str], videos: Sequence[Path], unlisted: list[Path]
) -> Iterator[Path | None]:
    """For each name, the most similar of `videos`, with a head start for the `unlisted` ones.

    A typo leaves a name's start or end intact, so it is compared only with its neighbours among the names
    sorted forwards and backwards.
    """
    orders = [
        (
            bonus,
            step,
            sorted((file_name(video.name)[::step], number) for number, video in enumerate(pool)),
            pool,
        )
        for bonus, pool in ((0.1, unlisted), (0.0, videos))
        for step in (1, -1)
    ]
    for name in names:
        leaf = file_name(plain_path(name))[:300]
        similarity: dict[Path, float] = {}
        for bonus, step, order, pool in orders:
            at = bisect.bisect(order, (leaf[::step],))
            for text, number in order[max(at - 10, 0) : at + 10]:
                ratio = difflib.SequenceMatcher(None, leaf, text[::step]).ratio()
                similarity.setdefault(pool[number], ratio + bonus)
        yield max(similarity, key=similarity.__getitem__, default=None)
