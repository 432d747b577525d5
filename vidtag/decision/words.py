"""Compare pictures with words: a tag's name, a query, and the everyday concepts that are "none of these"."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.resources import files

import numpy as np

from vidtag.decision.moments import View
from vidtag.decision.predictor import Linear, Predictor, Source, Stack
from vidtag.features import Encoder
from vidtag.scoring.scorer import sigmoid, unit

EMBEDDINGS = "vocabulary.npz"  # by the encoder's fingerprint; written by scripts/embed_vocabulary.py

GENERAL, SPECIFIC = 0.75, 1.15
"""Distances from the vocabulary's centre, as shares of the median: "person" is within the first, and most
phrases are beyond the second."""
NEAR_MISS = 1.6
"""A specific name matches what is merely near it by this many times the encoder's `even_odds`."""
TIE = 0.015
"""A difference in match that is close to a tie."""

OWN_CONCEPTS = 0.05
"""The share of the vocabulary that is taken to describe a tag's examples, and so is not held against it."""
SHARPNESS = 30.0
"""Weighs concepts, and keyframes, by their match, so that the best few count."""


@dataclass(frozen=True, eq=False)
class NameScorer:
    """The log odds that a picture shows each name, with no examples.

    A general name such as "person" has to reach a fixed match, and stands beside any other. A specific one
    such as "tennis swing" also matches what is merely near it, so it has to tie with the best of its rivals.
    """

    directions: np.ndarray
    """(d, tags)"""
    specificity: np.ndarray
    """(tags,) from 0 to 1."""
    rivals: np.ndarray | None
    """(tags, tags) bool: the names that may be held against each other. None is all."""
    scale: float
    even_odds: float
    tie: float = TIE
    near_miss: float = NEAR_MISS
    sharpness: float = 0
    """Of the attention to keyframes. 0 is their plain mean."""

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Attention pooling: a keyframe that matches no name, such as a title, says little of the whole.

        A name gets no more than by its own attention, so that other names never raise its score.
        """
        match = bag @ self.directions
        shared, own = (self._attended(match, by) for by in (match.max(axis=1, keepdims=True), match))
        scores = self._logits(np.vstack([np.minimum(shared, own), match]))
        return scores[0], scores[1:]

    def instances(self, x: np.ndarray) -> np.ndarray:
        return self._logits(x @ self.directions)

    def _attended(self, match: np.ndarray, by: np.ndarray) -> np.ndarray:
        weights = np.exp(self.sharpness * (by - by.max(axis=0)))
        return np.sum(weights * match, axis=0) / weights.sum(axis=0)

    def _logits(self, match: np.ndarray) -> np.ndarray:
        odds = np.exp(np.minimum(match, 1).astype(float) / self.tie)
        rivals = odds.sum(axis=1, keepdims=True) - odds if self.rivals is None else odds @ self.rivals
        best_rival = self.tie * np.log(rivals + np.exp(self.near_miss * self.even_odds / self.tie))
        bar = self.specificity * (best_rival - self.tie) + (1 - self.specificity) * self.even_odds
        return self.scale * (match - bar)


@dataclass(frozen=True, eq=False)
class ExampleScorer:
    """How like a tag's examples a picture is. Unlike a learner's score, it owes nothing to the other tags.

    The first score is the cosine of two profiles: which concepts the picture matches, and which the examples
    do. The second is by how much the name beats the concepts that describe no tag's examples. Both leave
    out the concepts of the other tags, which may share the picture.
    With an encoder that reads no words there is one score, and the profile is the embedding.
    """

    profiles: np.ndarray
    """(concepts or d, tags)"""
    concepts: np.ndarray | None = None
    """(d, concepts) float16."""
    background: np.ndarray | None = None
    """(concepts,) bool: those that describe no tag's examples."""
    names: np.ndarray | None = None
    """(d, tags)"""
    sharpness: float = SHARPNESS

    @cached_property
    def _concepts(self) -> np.ndarray:
        return np.asarray(self.concepts, np.float32)

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = self.instances(np.vstack([bag.mean(axis=0), bag]))
        return scores[0], scores[1:]

    def instances(self, x: np.ndarray) -> np.ndarray:
        if self.background is None or self.names is None:
            return unit(x) @ self.profiles
        match = x @ self._concepts
        others = np.log(np.exp(self.sharpness * match) @ self.background) / self.sharpness
        profile = _profile(match, self.sharpness)
        lengths = np.sqrt(profile**2 @ ((self.profiles != 0) | self.background[:, None]))
        return np.hstack(
            [profile @ self.profiles / np.maximum(lengths, 1e-6), x @ self.names - others[:, None]]
        )


@dataclass(frozen=True, eq=False)
class Names:
    """What an encoder knows about tags before any video is seen."""

    directions: np.ndarray
    """(d, tags)"""
    specificity: np.ndarray
    """(tags,) from 0 for a general word to 1 for a specific phrase."""
    concepts: np.ndarray
    """(d, concepts)"""
    scale: float
    even_odds: float

    def scorer(self, rivals: np.ndarray | None = None) -> NameScorer:
        return NameScorer(
            self.directions, self.specificity, rivals, self.scale, self.even_odds, sharpness=SHARPNESS
        )


def read_names(encoder: Encoder, texts: Sequence[str]) -> Names:
    """Each text's embedding, less the direction that all texts share."""
    words, concepts = _embedded_vocabulary(encoder)
    known = dict(zip(words, concepts, strict=True))
    if new := [text for text in texts if text not in known]:
        known |= zip(new, embed_words(encoder, new), strict=True)
    centre, n = unit(concepts.mean(axis=0)), len(texts)
    vectors = np.vstack([[known[text] for text in texts], concepts])
    vectors -= np.einsum("nd,d->n", vectors, centre)[:, None] * centre  # einsum is the same on any threads
    lengths, directions = np.linalg.norm(vectors, axis=1), unit(vectors).T
    specificity = np.interp(lengths[:n] / np.median(lengths[n:]), (GENERAL, SPECIFIC), (0, 1))
    return Names(directions[:, :n].copy(), specificity, directions[:, n:], encoder.scale, encoder.even_odds)


def fit_examples(means: np.ndarray, names: Names | None) -> ExampleScorer:
    """`means` is (tags, d): the mean embedding of each tag's examples."""
    if names is None:
        return ExampleScorer(unit(means).T)
    match = means @ names.concepts
    own = match > np.quantile(match, 1 - OWN_CONCEPTS, axis=1, keepdims=True)
    claims = own.sum(axis=0)
    background = claims == claims.min()
    profiles = unit(_profile(match, SHARPNESS) * (own | background))
    return ExampleScorer(profiles.T, names.concepts.astype(np.float16), background, names.directions)


def untrained(names: Names, view: View) -> Predictor:
    """The decision model with no examples: the names are its one source."""
    ones = np.ones((1, len(names.specificity)), np.float32)
    return Predictor((Source(view, names.scorer()),), Stack(Linear(ones, 0 * ones[0]), -names.scale * ones))


def query(encoder: Encoder, text: str) -> Callable[[np.ndarray], np.ndarray]:
    """A function from (n, d) embeddings to the (n,) probabilities that they show `text`."""
    scorer = read_names(encoder, [text]).scorer()
    return lambda x: sigmoid(scorer.instances(x)[:, 0])


def vocabulary(encoder: Encoder) -> tuple[list[str], np.ndarray]:
    """The everyday concepts, and (concepts, d) directions whose product with a picture is its match."""
    words = everyday_words()
    return words, read_names(encoder, words).directions.T


def everyday_words() -> list[str]:
    return files(__package__).joinpath("vocabulary.txt").read_text("utf-8").splitlines()


def embed_words(encoder: Encoder, words: Sequence[str]) -> np.ndarray:
    """(words, d) unit vectors, each the mean over the encoder's prompts."""
    texts = [prompt.format(_readable(word)) for word in words for prompt in encoder.prompts]
    return unit(encoder.embed_texts(texts).reshape(len(words), len(encoder.prompts), -1).mean(axis=1))


@lru_cache(maxsize=2)
def _embedded_vocabulary(encoder: Encoder) -> tuple[list[str], np.ndarray]:
    """Those of the published weights ship with vidtag, to spare the first run some seconds."""
    words = everyday_words()
    with files(__package__).joinpath(EMBEDDINGS).open("rb") as file, np.load(file) as shipped:
        if encoder.fingerprint in shipped:
            return words, shipped[encoder.fingerprint].astype(np.float32)
    return words, embed_words(encoder, words)


def _profile(match: np.ndarray, sharpness: float) -> np.ndarray:
    weights = np.exp(sharpness * match)
    return unit(weights - weights.mean(axis=1, keepdims=True))


def _readable(name: str) -> str:
    """`animal/red_fox` and `RedFox` as words."""
    return " ".join(
        re.sub(r"[_/\\|:>.-]|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name.replace("&", " and ")).split()
    )
