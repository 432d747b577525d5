"""When two spellings are one tag."""

import unicodedata


def tag_key(tag: str) -> str:
    """Equal for spellings of one tag that differ in letter case, Unicode form or white space."""
    return " ".join(unicodedata.normalize("NFKC", tag).casefold().split())
