"""Everything that does not line up between a table and a folder, in one message."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from vidtag.errors import VidtagError
from vidtag.labels.matching import Matches, VideoIndex, nearest_names
from vidtag.text import count, quoted, some

log = logging.getLogger(__name__)

_MOST_LINES = 100


class Mention(NamedTuple):
    """A name in a table, and where it stands, such as `line 7`."""

    place: str
    name: str


def report(mentions: Sequence[Mention], matches: Matches, index: VideoIndex, excused: Iterable[str]) -> None:
    """Raise if a name fits two files or hardly any fits at all; otherwise log what is left out.

    The videos of `excused` names are not missed.
    """
    files = matches.files
    missing = [mention for mention in mentions if not files[mention.name]]
    ambiguous = [mention for mention in mentions if len(files[mention.name]) > 1]
    listed = {video for name in {*(m.name for m in mentions), *excused} for video in files[name][:20]}
    unlisted = [video for video in index.videos if video not in listed]
    matched = len(mentions) - len(missing)
    # A published data set's table may list far more than the videos at hand, so both shares must be small.
    hardly_any = not matched or (10 * matched < len(mentions) and len(listed) < len(unlisted))

    lines = []
    if hardly_any:
        share = f"only {matched:,} of its {len(mentions):,} rows match" if matched else "no row matches"
        lines.append(
            f"{share} a video in {quoted(index.root)}, which holds {count(len(index.videos), 'video')}. "
            "Check the folder, or name the column of videos with --file-column."
        )
    if ambiguous:
        lines.append(
            f"{count(len(ambiguous), 'row')} could mean several files. Add the folder or the extension:"
        )
        lines += _listing(ambiguous, (f"fits {_names(files[m.name], index)}" for m in ambiguous))
    if missing:
        lines.append(f"{count(len(missing), 'row')} left out for matching no video:")
        near = nearest_names((mention.name for mention in missing), index.videos, unlisted)
        hints = (
            (f"(nearest: {_names([video], index)})" for video in near)
            if index.videos
            else [""] * len(missing)
        )
        lines += _listing(missing[: 5 if hardly_any else None], hints)
    if moved := matches.moved:
        lines.append(
            f"{count(len(moved), 'name')} matched without the folders at the start, "
            f"such as {quoted(moved[0])} to {quoted(files[moved[0]][0])}."
        )
    if unlisted:
        lines.append(
            f"{count(len(unlisted), 'video')} left out for having no row: {_names(unlisted, index)}."
        )
    if hardly_any or ambiguous:
        raise VidtagError("\n".join(lines))
    if lines:
        log.log(logging.WARNING if missing else logging.INFO, "%s", "\n".join(lines))


def _listing(mentions: Sequence[Mention], remarks: Iterable[str]) -> list[str]:
    lines = [
        f"  {place}: {quoted(name)} {remark}".rstrip() if name else f"  {place}: no name"
        for (place, name), remark in zip(mentions[:_MOST_LINES], remarks, strict=False)
    ]
    return lines + [f"  and {len(mentions) - _MOST_LINES:,} more"] * (len(mentions) > _MOST_LINES)


def _names(videos: Sequence[Path], index: VideoIndex) -> str:
    def name(video: Path) -> str:
        return quoted(video.relative_to(index.root) if video.is_relative_to(index.root) else video)

    return some(videos, show=name)
