"""Score pictures against words: tag names as evidence, tagging without training, and search."""

import re
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np

from vidtag import features
from vidtag.scoring import NamePrior, Predictor
from vidtag.scoring.calibration import Calibration, Competition, Weighing, sigmoid
from vidtag.scoring.prior import NameScorer, without_shared

PROMPTS = ("a frame from a video about {}", "a {} video")
VAGUE_TOPICS = (
    *("something", "things", "stuff", "life", "various topics", "everyday life"),
    *("entertainment", "an activity", "a scene", "misc", "people and things", "culture"),
)
EMBEDDINGS = "vocabulary.npy"  # of `reference_words`, written by scripts/embed_vocabulary.py

EVEN_ODDS = 0.11  # the match at which a word is as likely to apply as not
SLOPE = 35.0  # log odds for each unit of match
USUAL_KEYFRAMES = 4
COMPETITION = Competition(rivals=None, strength=1.5, clear=-1.5)
"""Nothing says which words go together, so they compete only among unlikely scores, to order those."""


def vocabulary() -> list[str]:
    """The built-in everyday concepts."""
    return files("vidtag").joinpath("vocabulary.txt").read_text("utf-8").splitlines()


def name_prior(tags: Sequence[str], columns: slice, weights: Path | None = None) -> NamePrior:
    """What the names of `tags` say about the SigLIP embeddings in `columns`, for `Learner.fit`."""
    names, concepts = _directions(tags, weights)
    return NamePrior((columns.start, columns.stop), np.ascontiguousarray(names.T), concepts)


def zero_shot(tags: Sequence[str], columns: slice, weights: Path | None = None) -> Predictor:
    """A predictor that needs no examples."""
    ones, block = np.ones(len(tags)), (columns.start, columns.stop)
    return Predictor(
        (NameScorer(block, _distinct(_directions(tags, weights)[0]), alpha=ones),),
        Calibration(
            Weighing(SLOPE * ones[None], -SLOPE * EVEN_ODDS * ones),
            COMPETITION,
        ),
        thresholds=ones / 2,
        usual_keyframes=USUAL_KEYFRAMES,
        embedding=block,
    )


def query_scorer(
    text: str, columns: slice, weights: Path | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the (keyframes, d) features of a bag to the probability that each matches `text`."""
    direction = _directions([text], weights)[0][0]
    return lambda bag: sigmoid(SLOPE * ((bag[:, columns] @ direction).astype(float) - EVEN_ODDS))


def reference_words() -> list[str]:
    """The words whose embeddings ship with vidtag, because embedding them takes a quarter of a minute."""
    return [*VAGUE_TOPICS, *vocabulary()]


def embed_words(words: Sequence[str], weights: Path | None = None) -> np.ndarray:
    """(words, 768) unit vectors, each the mean over the prompts."""
    texts = [prompt.format(_readable(word)) for word in words for prompt in PROMPTS]
    return _unit(features.embed_texts(texts, weights).reshape(len(words), len(PROMPTS), -1).mean(axis=1))


def _directions(words: Sequence[str], weights: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors for `words` and for the vocabulary, less what every text has and what vague ones have.

    Some pictures match any text well. Without those two directions, a match means much the same for every
    picture and word, so that one word can be judged with no others to compare it to.
    """
    reference = _reference_embeddings(weights)
    vague, concepts = np.split(reference, [len(VAGUE_TOPICS)])
    known = dict(zip(reference_words(), reference, strict=True))
    if new := [word for word in words if word not in known]:
        known |= zip(new, embed_words(new, weights), strict=True)
    common = np.linalg.qr(np.column_stack([concepts.mean(axis=0), vague.mean(axis=0)]))[0]
    names = np.array([known[word] for word in words])
    both = np.vstack([names, concepts])
    both -= np.einsum("nk,ek->ne", np.einsum("ne,ek->nk", both, common), common)  # the same on any threads
    return _unit(both[: len(words)]), _unit(both[len(words) :])


def _distinct(names: np.ndarray) -> np.ndarray:
    """(768, words) directions that discount each word for matches that a similar word explains.

    A cat matches "dog" fairly well, and less so once "cat" is on the list. A perfect match stays 1.
    """
    ridge = np.eye(names.shape[1], dtype=np.float32) * (1 + len(names) / 100)
    distinct = without_shared(np.linalg.solve(names.T @ names + ridge, names.T))
    return distinct / np.maximum(np.einsum("et,te->t", distinct, names), 1e-6)


def _reference_embeddings(weights: Path | None) -> np.ndarray:
    """The shipped embeddings, unless the encoder in use has other weights than the published ones."""
    with files("vidtag").joinpath(EMBEDDINGS).open("rb") as file:
        shipped = np.load(file).astype(np.float32)
    words = reference_words()
    return shipped if embed_words(words[:1], weights)[0] @ shipped[0] > 0.99 else embed_words(words, weights)


def _readable(name: str) -> str:
    """`animal/red_fox` and `RedFox` as words. The tokenizer would drop the marks and join the parts."""
    return " ".join(
        re.sub(r"[_/\\|:>.-]|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name.replace("&", " and ")).split()
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
