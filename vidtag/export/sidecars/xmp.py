"""Keywords in `clip.mp4.xmp`, for Immich, digiKam and their like.

Programs read different lists, and only the first they find. So every keyword goes into all three,
along with those of `clip.xmp` and of the video itself, which this sidecar hides.
Immich stays with a `clip.xmp` that it has linked, so one that is there gets the tags too.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lxml import etree

from vidtag.errors import VidtagError
from vidtag.export import sidecars
from vidtag.export.sidecars import ADDED, LABELLED, REJECTED, YOURS, elements
from vidtag.media.metadata import read_metadata
from vidtag.results import TaggedVideo
from vidtag.text import printable, tag_key

_FLAT = "dc:subject"  # fox
_SLASHED = "digiKam:TagsList"  # animal/fox, which is also how this module holds a keyword
_BARRED = "lr:hierarchicalSubject"  # animal|fox
_RECORD = {
    ADDED: "vidtag:Added",
    LABELLED: "vidtag:Labelled",
    YOURS: "vidtag:Copied",
    REJECTED: "vidtag:Rejected",
}
_SWAP = str.maketrans("/|", "|/")

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "vidtag": "urn:vidtag:xmp:1.0#",
}
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
  <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/>
</x:xmpmeta>""".encode()
# What a camera or a conversion leaves under the same name as a video, and so with the same `clip.xmp`.
_NAMESAKES = "jpg jpeg heic png tif dng cr2 cr3 nef arw raf orf rw2 mp4 mov m4v mkv avi mts webm"


def write(tagged: TaggedVideo) -> None:
    result, video = tagged.result, Path(tagged.result.path)
    path, short_path = video.with_name(f"{video.name}.xmp"), video.with_suffix(".xmp")
    content = sidecars.read(path)
    if content is None and not result.tags:
        return
    short_content = sidecars.read(short_path) if short_path != path else None
    packet = _Packet(short_content if content is None else content, path)
    short = _Packet(short_content, short_path)

    in_video = _embedded_keywords(video) if (result.tags or tagged.labels) and not packet.record() else []
    # Keywords are not copied into a sidecar that more people can read.
    is_private = content and short_content and path.stat().st_mode & ~short_path.stat().st_mode & 0o044
    guessed = {tag for tag, origin in short.record().items() if origin != YOURS}
    in_short = [] if is_private else [keyword for keyword in short.keywords() if keyword not in guessed]
    deleted = packet.deleted() + short.deleted()

    _merge(packet, tagged, in_short + in_video, deleted)
    if packet.is_changed() or content is None:
        sidecars.save(path, content, packet.to_bytes(), like=short_path if short_content else video)
    if short_content and not _has_namesake(video):
        _merge(short, tagged, in_video, deleted)
        if short.is_changed():
            sidecars.save(short_path, short_content, short.to_bytes(), like=video)


def _merge(packet: _Packet, tagged: TaggedVideo, hidden: list[str], deleted: list[str]) -> None:
    """Bring in the keywords that this sidecar would hide, and then the result."""
    record = packet.record()
    for tag in deleted:
        if record.get(tag, YOURS) != YOURS:
            packet.remove_keyword(tag)
        record[tag] = YOURS
    # Each keyword is spread over the lists once, so that the person can delete it from any.
    recorded = {_key(tag): origin for tag, origin in record.items()}
    fresh = {_key(word): word for word in hidden if recorded.get(_key(word)) != YOURS}
    fresh |= {_key(word): word for word in packet.keywords() if _key(word) not in recorded}
    packet.add_keywords({word: word.rpartition("/")[2] for word in fresh.values()})
    record = {tag: origin for tag, origin in record.items() if _key(tag) not in fresh}
    record |= dict.fromkeys(fresh.values(), YOURS)

    keywords = packet.keywords()
    present = keywords + _with_levels([word for word in keywords if record.get(word, YOURS) == YOURS])
    revision = sidecars.revise(record, present, tagged)
    for tag in revision.remove:
        packet.remove_keyword(tag)
    packet.add_keywords({tag: tag for tag in revision.add})
    packet.set_record(revision.record)


def _embedded_keywords(video: Path) -> list[str]:
    metadata = read_metadata(video)
    keywords = [printable(keyword) for keyword in metadata.keywords]
    with suppress(VidtagError):  # missing, or so damaged that no other program shows it either
        keywords += _Packet(metadata.xmp.strip("\0").encode(), video).keywords()
    return keywords


def _has_namesake(video: Path) -> bool:
    others = (video.with_suffix(f".{kind}") for kind in f"{_NAMESAKES} {_NAMESAKES.upper()}".split())
    return any(other.suffix.lower() != video.suffix.lower() and other.exists() for other in others)


def _with_levels(keywords: list[str]) -> list[str]:
    return [name for keyword in keywords for name in (keyword, *keyword.split("/"))]


def _key(keyword: str) -> str:
    return tag_key(keyword.replace("|", "/"))


class _Packet:
    """An XMP document's lists, wherever and however another program has put them."""

    def __init__(self, content: bytes | None, path: Path) -> None:
        self._root = elements.parse_xml(_EMPTY if content is None else content, path)
        self._rdf = next(self._root.iter(_qualified("rdf:RDF")), None)
        if self._rdf is None:
            raise sidecars.refusal(path, "holds no XMP")
        self._as_read = self.to_bytes()

    def to_bytes(self) -> bytes:
        return elements.xml_bytes(self._root)

    def is_changed(self) -> bool:
        return self.to_bytes() != self._as_read

    def keywords(self) -> list[str]:
        """The keywords of all three lists. A flat `fox` beside `animal/fox` is not another one."""
        nested = self._values(_SLASHED) + [value.translate(_SWAP) for value in self._values(_BARRED)]
        covered = set(map(_key, _with_levels(nested)))
        return nested + [value for value in self._values(_FLAT) if _key(value) not in covered]

    def add_keywords(self, keywords: dict[str, str]) -> None:
        """Add each key, with its value standing for it in the flat list."""
        flat = self._keys(_FLAT)
        self._add_missing(_FLAT, [name for keyword, name in keywords.items() if _key(keyword) not in flat])
        self._add_missing(_SLASHED, keywords)
        self._add_missing(_BARRED, [keyword.translate(_SWAP) for keyword in keywords])

    def remove_keyword(self, keyword: str) -> None:
        self._remove(_SLASHED, keyword)
        self._remove(_BARRED, keyword.translate(_SWAP))
        flat = self._values(_FLAT)
        if keyword not in (other.rpartition("/")[2] for other in self._values(_SLASHED) if other not in flat):
            self._remove(_FLAT, keyword)

    def record(self) -> dict[str, str]:
        return {tag: origin for origin, name in _RECORD.items() for tag in self._values(name)}

    def set_record(self, record: dict[str, str]) -> None:
        for origin, name in _RECORD.items():
            for tag in self._values(name):
                if record.get(tag) != origin:
                    self._remove(name, tag)
            self._add_missing(name, [tag for tag in record if record[tag] == origin])

    def deleted(self) -> list[str]:
        """vidtag's tags that are gone from a list. Most programs delete from their own list only."""
        flat, nested = self._keys(_FLAT), self._keys(_SLASHED) & self._keys(_BARRED)
        return [
            tag
            for tag, origin in self.record().items()
            if origin in (ADDED, LABELLED)
            and (_key(tag) not in nested or flat.isdisjoint(map(_key, (tag, tag.rpartition("/")[2]))))
        ]

    def _values(self, name: str) -> list[str]:
        """A list's items. Some programs write a list of one as plain text or as an attribute."""
        items = self._find(f"*/{name}/*/rdf:li | */{name}[not(*)] | */@{name}")
        found = (item.strip() if isinstance(item, str) else elements.text_of(item) for item in items)
        return [value for value in found if value]

    def _keys(self, name: str) -> set[str]:
        return set(map(_key, self._values(name)))

    def _add_missing(self, name: str, values: Iterable[str]) -> None:
        present = {"", *self._keys(name)}
        for value in values:
            if _key(value) not in present:
                present.add(_key(value))
                lists = self._find(f"*/{name}/*[self::rdf:Bag or self::rdf:Seq]")
                elements.append(lists[0] if lists else self._start_list(name), _qualified("rdf:li"), value)

    def _remove(self, name: str, value: str) -> None:
        """Remove an item, and a list that it leaves empty."""
        for item in self._find(f"*/{name}/*/rdf:li"):
            if elements.text_of(item) == value:
                items = item.getparent()
                elements.remove(item if len(items) > 1 else items.getparent())

    def _start_list(self, name: str) -> etree._Element:
        plain = self._values(name)
        for element in self._find(f"*/{name}[not(*)]"):
            elements.remove(element)
        for description in self._find(f"*[@{name}]"):
            del description.attrib[_qualified(name)]
        if not self._find("rdf:Description"):
            elements.append(self._rdf, _qualified("rdf:Description")).set(_qualified("rdf:about"), "")
        prefix, description = name.partition(":")[0], self._find("rdf:Description")[0]
        element = elements.append(description, _qualified(name), **{prefix: _NAMESPACES[prefix]})
        items = elements.append(element, _qualified("rdf:Seq" if prefix == "digiKam" else "rdf:Bag"))
        for value in plain:
            elements.append(items, _qualified("rdf:li"), value)
        return items

    def _find(self, path: str) -> list:
        return etree.XPath(path, namespaces=_NAMESPACES)(self._rdf)


def _qualified(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
