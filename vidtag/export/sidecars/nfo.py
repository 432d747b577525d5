"""`<tag>` elements in the NFO file that Jellyfin and Kodi read.

vidtag's additions are listed in `<vidtag><added video=".mp4">fox</added></vidtag>`.
They are listed by video, since `clip.mp4` and `clip.mov` share `clip.nfo`.
"""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from lxml import etree

from vidtag.export.sidecars import elements, files
from vidtag.export.sidecars.changes import to_add, to_retract
from vidtag.export.sidecars.elements import text_of
from vidtag.results import TagResult
from vidtag.scan import VIDEO_EXTENSIONS

_EXTRA = re.compile(
    r"(.*[-._ ])?(trailer|sample)"
    r"|.*-(scene|clip|interview|behindthescenes|deleted|deletedscene|featurette|short|other|extra)",
    re.IGNORECASE,
)


def write(result: TagResult) -> None:
    video = Path(result.path)
    path = _place(video)
    content = files.read(path)
    root = elements.parse_xml(b"<movie/>" if content is None else content, path)
    before = elements.xml_bytes(root)
    _merge(root, result, path)
    if (after := elements.xml_bytes(root)) != before:
        files.save(path, after)


def _merge(root: etree._Element, result: TagResult, path: Path) -> None:
    # Only the extension is noted where that is enough, so that the pair can be renamed.
    name = Path(result.path).name
    label = quote(os.fsencode(Path(name).suffix if Path(name).stem == path.stem else name))
    entries = root.findall("vidtag/added")
    ours = [entry for entry in entries if entry.get("video") == label or _is_orphan(entry, path)]
    shared = {text_of(entry) for entry in entries if entry not in ours}

    retracted = to_retract(result, map(text_of, ours))
    for entry in ours:
        if text_of(entry) in retracted:
            elements.remove(entry)
    for element in root.findall("tag"):
        if text_of(element) in retracted and text_of(element) not in shared:
            elements.remove(element)

    known = [tag for tag in map(text_of, root.findall("tag")) if tag not in shared]
    added = to_add(result, [*known, *map(text_of, ours)])
    for tag in added:
        if tag not in shared:
            elements.append(root, "tag", tag)
    if added and root.find("vidtag") is None:
        elements.append(root, "vidtag")
    for tag in added:
        elements.append(root.find("vidtag"), "added", tag).set("video", label)


def _is_orphan(entry: etree._Element, path: Path) -> bool:
    """Whether the video that a tag was added for has gone, as after converting `clip.mov` to `clip.mp4`."""
    label = unquote(entry.get("video", ""), errors="surrogateescape")
    return not (path.parent / (path.stem + label if label.startswith(".") else label)).exists()


def _place(video: Path) -> Path:
    """`clip.nfo`, unless the folder's `movie.nfo` describes this video and a new file would hide it."""
    own, movie = video.with_suffix(".nfo"), video.with_name("movie.nfo")
    return movie if movie.exists() and not own.exists() and _is_the_movie(video) else own


def _is_the_movie(video: Path) -> bool:
    """Whether a video is its folder's only one, extras aside, or a version named after the folder."""
    if _EXTRA.fullmatch(video.stem):
        return False
    folder = video.absolute().parent
    if re.match(rf"{re.escape(folder.name)}($| - )", video.stem):
        return True
    with os.scandir(folder) as entries:
        others = (Path(entry.name) for entry in entries if not entry.name.startswith("."))
        stems = (other.stem for other in others if other.suffix.lower() in VIDEO_EXTENSIONS)
        return all(stem == video.stem or _EXTRA.fullmatch(stem) for stem in stems)
