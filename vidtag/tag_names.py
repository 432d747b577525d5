"""What the name of a tag says: that it means "none of the others", or that a description stands in for it."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from vidtag.errors import VidtagError
from vidtag.text import quoted, some, tag_key

if TYPE_CHECKING:
    from vidtag.labels import LabelledVideo

BLANK_WORDS = {
    *("blank", "blanks", "empty", "empties", "nothing", "none", "no tag", "no tags", "untagged"),
    *("no animal", "no animals", "false trigger", "false triggers"),
    *("leer", "nichts", "vide", "rien", "vacío", "vacio", "nada", "vazio", "vuoto", "leeg"),
}


def is_blank_word(tag: str) -> bool:
    return tag_key(tag.replace("_", " ").replace("-", " ")) in BLANK_WORDS


def blank_tags(
    tags: Sequence[str],
    videos: Iterable[LabelledVideo] = (),
    named: str | None = None,
    described: Container[str] = (),
) -> list[str]:
    """The tags that mean "none of the others". The first stands for all: the one `named`, or the commonest.

    A blank word is an ordinary tag if it is described, if it mostly comes with another tag (`glass;empty`),
    or if there is no other.
    """
    first = [tag for tag in tags if named is not None and tag_key(tag) == tag_key(named)]
    if named is not None and not first:
        raise VidtagError(f"The blank tag {quoted(named)} is not among the tags: {some(tags, 20, quoted)}.")
    words = [tag for tag in tags if is_blank_word(tag) and tag not in described and tag not in first]
    alone, beside = Counter[str](), Counter[str]()
    for video in videos if words else ():
        others = set(video.tags).difference(words, first, (r.tag for r in video.ranges if r.present))
        (beside if others else alone).update(video.tags)
    words = sorted((tag for tag in words if alone[tag] >= beside[tag]), key=lambda tag: -alone[tag])
    if len(first) + len(words) < len(tags):
        return first + words
    if len(first) == len(tags) > 0:
        raise VidtagError(f"The blank tag {quoted(named)} means none of the other tags, and there are none.")
    return first


def described_tags(tags: Iterable[str], descriptions: Mapping[str, str] | None) -> dict[str, str]:
    """The descriptions, by the spellings that `tags` have."""
    spelled = {tag_key(tag): tag for tag in tags}
    described = {}
    for tag, text in (descriptions or {}).items():
        if not all(isinstance(each, str) and each.strip() for each in (tag, text)):
            raise VidtagError(f"A description needs a tag and a text, not {tag!r} and {text!r}.")
        described[spelled.setdefault(tag_key(tag), tag.strip())] = text.strip()
    return described
