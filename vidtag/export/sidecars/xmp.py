"""Keywords in `clip.mp4.xmp`, for Immich, digiKam and their like.

Programs read different lists, and only the first they find. So every keyword goes into all three,
along with those of `clip.xmp` and of the video itself, which this sidecar hides.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.export.embedded import read_embedded
from vidtag.export.sidecars import elements, files
from vidtag.export.sidecars.changes import to_add, to_retract
from vidtag.export.sidecars.packet import Packet
from vidtag.results import TagResult
from vidtag.text import printable, tag_key

FLAT = "dc:subject"  # fox
SLASHED = "digiKam:TagsList"  # animal/fox, which is also how this module holds a keyword
BARRED = "lr:hierarchicalSubject"  # animal|fox
ADDED = "vidtag:Added"  # the only tags that vidtag may retract
COPIED = "vidtag:Copied"  # from hidden places: copied once, so that the user can delete them

_SWAP = str.maketrans("/|", "|/")


def write(result: TagResult) -> None:
    video = Path(result.path)
    path, short_path = video.with_name(f"{video.name}.xmp"), video.with_suffix(".xmp")
    content = files.read(path)
    if content is None and not result.tags:
        return
    short = files.read(short_path) if short_path != path else None
    hidden = _keywords(Packet(short, short_path))
    packet = Packet(short if content is None else content, path)
    before = elements.xml_bytes(packet.root)
    if result.tags and not packet.values(ADDED) and not packet.values(COPIED):
        hidden += _embedded_keywords(video)
    _merge(packet, result, hidden)
    if (after := elements.xml_bytes(packet.root)) != before or content is None:
        files.save(path, after)


def _merge(packet: Packet, result: TagResult, hidden: list[str]) -> None:
    copied = _add_missing(packet, COPIED, hidden)
    for keyword in copied:
        packet.remove(ADDED, keyword)  # the user has given this tag too, so it is theirs now
    for tag in to_retract(result, packet.values(ADDED)):
        for name in (FLAT, SLASHED, ADDED):
            packet.remove(name, tag)
        packet.remove(BARRED, tag.translate(_SWAP))

    # Immich deletes a tag from its own list only. It must not come back from the other two.
    deleted = set(packet.values(ADDED)) - set(packet.values(SLASHED))
    keywords = [keyword for keyword in _keywords(packet) if keyword not in deleted] + copied

    added = to_add(result, [*_with_levels(keywords), *deleted])
    _add_missing(packet, ADDED, added)
    _add_missing(packet, FLAT, added)
    keywords += added
    flat = set(map(_key, packet.values(FLAT)))
    _add_missing(packet, FLAT, [word.rpartition("/")[2] for word in keywords if _key(word) not in flat])
    _add_missing(packet, SLASHED, keywords)
    _add_missing(packet, BARRED, [keyword.translate(_SWAP) for keyword in keywords])


def _keywords(packet: Packet) -> list[str]:
    """The keywords of all three lists. A flat `fox` beside `animal/fox` is not another one."""
    nested = packet.values(SLASHED) + [value.translate(_SWAP) for value in packet.values(BARRED)]
    covered = set(map(_key, _with_levels(nested)))
    return nested + [value for value in packet.values(FLAT) if _key(value) not in covered]


def _embedded_keywords(video: Path) -> list[str]:
    embedded = read_embedded(video)
    keywords = [printable(keyword) for keyword in embedded.keywords]
    with suppress(VidtagError):  # missing, or so damaged that no other program shows it either
        keywords += _keywords(Packet(embedded.xmp.strip("\0").encode(), video))
    return keywords


def _add_missing(packet: Packet, name: str, values: Iterable[str]) -> list[str]:
    present, added = {"", *map(_key, packet.values(name))}, []
    for value in values:
        if _key(value) not in present:
            present.add(_key(value))
            packet.add(name, value)
            added.append(value)
    return added


def _with_levels(keywords: list[str]) -> list[str]:
    return [name for keyword in keywords for name in (keyword, *keyword.split("/"))]


def _key(keyword: str) -> str:
    return tag_key(keyword.replace("|", "/"))
