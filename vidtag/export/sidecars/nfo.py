"""`<tag>` elements in the NFO file that Jellyfin and Kodi read.

The record is `<vidtag><added video=".mp4">fox</added></vidtag>`.
It is kept by video, since `clip.mp4` and `clip.mov` share `clip.nfo`.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from lxml import etree

from vidtag.errors import VidtagError
from vidtag.export import sidecars
from vidtag.export.sidecars import ORIGINS, REJECTED, YOURS, elements
from vidtag.export.sidecars.elements import text_of
from vidtag.results import TaggedVideo
from vidtag.scan import VIDEO_EXTENSIONS
from vidtag.text import printable

_EXTRA = re.compile(
    r"(.*[-._ ])?(trailer|sample)"
    r"|.*-(scene|clip|interview|behindthescenes|deleted|deletedscene|featurette|short|other|extra)",
    re.IGNORECASE,
)
_EPISODE = re.compile(r"(?<![a-z\d])s\d{1,4}[ ._-]?e\d{1,3}(?!\d)", re.IGNORECASE)
# The names that scrapers ask for: `Heat (1995)`, `Heat [imdbid-tt0113277]`, `Heat.1995.1080p.BluRay`.
_FILM = re.compile(
    r"\((19|20)\d\d\)|[\[{](imdb|tmdb|tvdb)(id)?[-=]|\b(19|20)\d\d\b.*\b(blu-?ray|web-?dl|(web|dvd|b[dr])rip)\b",
    re.IGNORECASE,
)
_ARTWORK = ("poster.jpg", "poster.png", "fanart.jpg", "backdrop.jpg")
_IDS = {"uniqueid", "id", "imdbid", "tmdbid", "tvdbid"}


def write(tagged: TaggedVideo) -> None:
    video = Path(tagged.result.path)
    movie = video.with_name("movie.nfo")
    path = movie if movie.exists() and _is_the_movie(video) else video.with_suffix(".nfo")
    content = sidecars.read(path)
    if content is None and not tagged.result.tags:
        return
    if content is None and (sign := _sign_of_scraping(video)):
        raise VidtagError(
            f"{str(path)!r} was not made: {sign!r} suggests a scraped library, and a new NFO file would stop "
            "the scraping. Have your media centre save its NFO files, then run vidtag again."
        )
    roots, urls = _parse(b"<movie/>" if content is None else content, path)
    before = _to_bytes(roots, urls)
    for root in roots:
        _merge(root, tagged, path)
        # Kodi shows a blank for a missing title. Where it is told what to look up, ours would hide that one.
        looked_up = urls or any(child.tag in _IDS for child in root)
        if root.find("vidtag") is not None and root.find("title") is None and not looked_up:
            elements.append(root, "title", printable(video.stem))
    if (after := _to_bytes(roots, urls)) != before:
        sidecars.save(path, content, after, like=video)


def _parse(content: bytes, path: Path) -> tuple[list[etree._Element], bytes]:
    """The documents in a file, which are several for a video of several episodes, and the URLs after them."""
    end = content.rfind(b">") + 1
    words = content[end:].removeprefix(b"\xef\xbb\xbf").split()
    urls = b""
    if words and all(word.startswith((b"http://", b"https://")) for word in words):
        content, urls = content[:end], b"\n".join([*words, b""])
        content = content or (b"<episodedetails/>" if _EPISODE.search(path.stem) else b"<movie/>")
    first, *later = re.split(rb"(?<=</episodedetails>)(?=\s*<(?:\?xml|episodedetails))", content)
    declaration = found[0] if (found := re.match(rb"<\?xml[^>]*>", first)) else b""  # names the encoding
    later = [each if each.startswith(b"<?xml") else declaration + each for each in map(bytes.strip, later)]
    return [elements.parse_xml(document, path) for document in (first, *later)], urls


def _to_bytes(roots: list[etree._Element], urls: bytes) -> bytes:
    later = (elements.xml_bytes(root).partition(b"\n")[2] for root in roots[1:])  # less the declaration
    return b"".join([elements.xml_bytes(roots[0]), *later, urls])


def _merge(root: etree._Element, tagged: TaggedVideo, path: Path) -> None:
    # Only the extension is noted where that is enough, so that the pair can be renamed.
    video = Path(tagged.result.path)
    label = quote(os.fsencode(video.suffix if video.stem == path.stem else video.name))
    entries = [entry for entry in root.findall("vidtag/*") if entry.tag in ORIGINS]
    ours = [e for e in entries if e.tag == YOURS or e.get("video") == label or _is_orphan(e, path)]
    record = {text_of(entry): entry.tag for entry in sorted(ours, key=lambda e: ORIGINS.index(e.tag))}
    present = set(map(text_of, root.findall("tag")))
    # Tags that were added for another video are not the person's. Deleting one holds for this video too.
    shared = {text_of(entry) for entry in entries if entry not in ours and entry.tag != REJECTED}
    record |= dict.fromkeys(sorted(shared - present), YOURS)
    revision = sidecars.revise(record, present - (shared - record.keys()), tagged)

    for element in root.findall("tag"):
        if text_of(element) in revision.remove and text_of(element) not in shared:
            elements.remove(element)
    for tag in revision.add:
        if tag not in shared:
            elements.append(root, "tag", tag)
    noted = {(text_of(entry), entry.tag) for entry in ours}
    for entry in ours:
        if revision.record.get(text_of(entry)) != entry.tag:
            elements.remove(entry)
    for tag, origin in revision.record.items():
        if (tag, origin) not in noted:
            if root.find("vidtag") is None:
                elements.append(root, "vidtag")
            elements.append(root.find("vidtag"), origin, tag).set("video", label)


def _is_orphan(entry: etree._Element, path: Path) -> bool:
    """Whether the video that a tag was added for has gone, as after converting `clip.mov` to `clip.mp4`."""
    label = unquote(entry.get("video", ""), errors="surrogateescape")
    return not (path.parent / (path.stem + label if label.startswith(".") else label)).exists()


def _sign_of_scraping(video: Path) -> str | None:
    """A name or a file that shows that this video's details come from elsewhere."""
    folder = video.absolute().parent
    if _EPISODE.search(video.stem) or _FILM.search(video.stem):
        return video.name
    signs = [folder / "tvshow.nfo", folder.parent / "tvshow.nfo"]
    signs += [folder / f"{video.stem}-{name}" for name in _ARTWORK]
    if _is_the_movie(video):
        if _FILM.search(folder.name):
            return folder.name
        signs += [folder / name for name in _ARTWORK]
        # Kodi reads a lone NFO file of any name, which a new one would hide.
        signs += sorted(filter(_is_stray, folder.glob("[!.]*.nfo")))
    return next((sign.name for sign in signs if os.path.lexists(sign)), None)


def _is_stray(nfo: Path) -> bool:
    return nfo.stem not in _video_stems(nfo.parent) and b"<vidtag>" not in (sidecars.read(nfo) or b"")


def _is_the_movie(video: Path) -> bool:
    """Whether a video is its folder's only one, extras aside, or a version named after the folder."""
    if _EXTRA.fullmatch(video.stem):
        return False
    folder = video.absolute().parent
    if re.match(rf"{re.escape(folder.name)}($| - )", video.stem):
        return True
    return all(stem == video.stem or _EXTRA.fullmatch(stem) for stem in _video_stems(folder))


def _video_stems(folder: Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        paths = (Path(entry.name) for entry in entries if not entry.name.startswith("."))
        yield from (path.stem for path in paths if path.suffix.lower() in VIDEO_EXTENSIONS)
