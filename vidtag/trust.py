"""How far a tag can be trusted, in words, from its held-out figures."""

from dataclasses import dataclass
from math import isnan, nan, sqrt
from typing import Literal

from vidtag.text import count

_WORDS = {"good": "reliable", "fair": "needs checking", "poor": "unreliable", "untested": "untested"}


@dataclass(frozen=True)
class Trust:
    """How far a tag can be trusted, for someone who does not know the measures."""

    level: Literal["good", "fair", "poor", "untested"]
    rank: float
    """Higher for a tag that is more surely good."""
    sentence: str
    advice: str
    """What would help most; empty if nothing is needed."""

    @property
    def words(self) -> str:
        return _WORDS[self.level]


def interval(share: float, cases: int, z: float = 1.96) -> tuple[float, float]:
    """Wilson's interval, by default of 95%. For an AP, the `cases` are the tag's examples."""
    if not cases or isnan(share):
        return nan, nan
    middle = share + z**2 / (2 * cases)
    half = z * sqrt(max(share * (1 - share), 0) / cases + z**2 / (4 * cases**2))
    return max((middle - half) / (1 + z**2 / cases), 0), min((middle + half) / (1 + z**2 / cases), 1)


def trust(
    examples: int, counter_examples: int, precision: float | None, recall: float | None, ap: float | None
) -> Trust:
    """Judge a tag by its held-out figures.

    Its skill is its F1, rescaled so that guessing has 0. Its rank is the skill that it has with 90%
    confidence, given the rarer of its examples and counter-examples, so a few lucky videos earn little.
    """
    cases = min(examples, counter_examples)
    more = "Add examples." if examples <= counter_examples else "Add videos that do not have it."
    if cases < 3 or precision is None or recall is None or isnan(precision + recall):
        return Trust("untested", cases / (cases + 1) - 1, "Too few labels to tell.", more)
    chance = examples / (examples + counter_examples)
    f1 = 2 * precision * recall / (precision + recall) if recall else 0
    rank = interval(max(f1 - chance, 0) / (1 - chance), cases, z=1.28)[0]
    hits = round(recall * examples)
    sentence = f"Found {hits:,} of {count(examples, 'example')}"
    sentence += f", with {count(round(hits / precision) - hits, 'false alarm')}." if precision else "."
    if rank >= 0.7:
        return Trust("good", rank, sentence, "")
    if cases < 10:
        advice = more
    elif ap is not None and ap > max(0.7, f1 + 0.15):
        advice = f"It ranks videos well: try a {'lower' if recall < precision else 'higher'} threshold."
    elif recall < precision:
        advice = "Add examples of the kinds that it misses."
    else:
        advice = "Look for missing labels, and add look-alikes that do not have it."
    return Trust("fair" if rank >= 0.4 else "poor", rank, sentence, advice)
