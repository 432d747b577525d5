"""Which tags a run may add to a sidecar, and which it may take back."""

from collections.abc import Iterable

from vidtag.results import TagResult
from vidtag.text import printable, tag_key


def to_add(result: TagResult, known: Iterable[str]) -> list[str]:
    """The chosen tags that are not `known` in any spelling.

    A tag that the user had first thus never becomes vidtag's. With vidtag's earlier additions
    among the known, one that the user has deleted is not put back.
    """
    keys = set(map(tag_key, known))
    return [tag for tag in map(printable, result.tags) if tag_key(tag) not in keys]


def to_retract(result: TagResult, added: Iterable[str]) -> list[str]:
    """Of the tags that vidtag added, those that this model knows and did not find in the whole video."""
    if result.status != "ok":
        return []
    absent = _keys(result.scores) - _keys(result.tags)
    return [tag for tag in added if tag_key(tag) in absent]


def _keys(tags: Iterable[str]) -> set[str]:
    return {tag_key(printable(tag)) for tag in tags}
