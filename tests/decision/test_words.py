"""Words as evidence: with a text encoder whose words have known directions, and with the published ones."""

import zlib
from importlib.resources import files

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

from vidtag import features
from vidtag.decision import words
from vidtag.errors import VidtagError
from vidtag.features.feature_set import WORD_ENCODERS


def direction(word):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(2000) / 2000**0.5


def picture(**matches):
    return sum(match * direction(word) for word, match in matches.items())[None]


class Encoder:
    """A text is the sum of its words. A `being` is vaguer than most, and `playa` is `Strand`."""

    fingerprint, prompts, scale, even_odds = "made up", ("a video of {}",), 32, 0.075

    def embed_texts(self, texts):
        split = (text.lower().replace("playa", "strand").split() for text in texts)
        return np.array([sum(direction(w) * (0.5 if w == "being" else 1) for w in each) for each in split])


ENCODER = Encoder()


def probabilities(x, *texts, encoder=ENCODER):
    return 1 / (1 + np.exp(-words.read_names(encoder, texts).scorer().instances(x)[0]))


def test_one_word_is_judged_alone():
    assert probabilities(picture(dog=0.2), "dog") > 0.9 and probabilities(picture(car=0.2), "dog") < 0.2


def test_a_general_word_stands_beside_a_better_match():
    x = picture(being=0.13, horse=0.3)
    assert probabilities(x, "being", "horse")[0] == pytest.approx(probabilities(x, "being")[0])
    assert probabilities(x, "being") > 0.7


def test_a_specific_phrase_gives_way_to_a_better_one():
    x = picture(golf=0.2, swing=0.2)
    assert probabilities(x, "tennis swing") > 0.7
    assert (probabilities(x, "tennis swing", "golf swing") > 0.5).tolist() == [False, True]


def test_a_video_is_judged_by_the_keyframes_that_match_a_name_however_often_it_repeats():
    scorer = words.read_names(ENCODER, ["dog", "horse"]).scorer()
    bag = np.vstack([picture(dog=0.2), picture(title=0.2), picture(credits=0.2)])
    whole, keyframes = scorer.score(bag)
    assert whole == pytest.approx(keyframes[0], abs=0.1)
    assert scorer.score(bag.repeat(10, axis=0))[0] == pytest.approx(whole)


@given(seed=st.integers(0, 10**6))
def test_another_name_never_raises_a_score(seed):
    matches = np.random.default_rng(seed).uniform(0, 0.2, (4, 2))
    bag = np.vstack([picture(being=being, horse=horse) for being, horse in matches])
    alone, both = (words.read_names(ENCODER, texts).scorer() for texts in (["being"], ["being", "horse"]))
    assert both.score(bag)[0][0] <= alone.score(bag)[0][0] + 1e-6


def test_synonyms_do_not_share_out_their_probability():
    x = picture(strand=0.12)
    assert probabilities(x, "Strand", "playa")[0] > probabilities(x, "Strand")[0] - 0.08 > 0.6


@pytest.mark.parametrize("name", ["red_fox", "red/fox", "RedFox", "red-fox", " red | fox "])
def test_separators_in_a_name_are_read_as_spaces(name):
    np.testing.assert_allclose(*words.read_names(ENCODER, [name, "red fox"]).directions.T, atol=1e-6)


@pytest.mark.parametrize("name", ["_", "{}", "猫", "x" * 5000])
def test_any_name_gives_a_probability(name):
    assert (probabilities(picture(dog=0.2), name, name + "_") < 0.5).all()


def test_a_query_scores_each_keyframe():
    x = np.vstack([picture(car=0.2), picture(dog=0.2), picture(dog=0.2, beach=0.2)])
    car, dog, both = words.query(ENCODER, "dog beach")(x)
    assert 0 < car < 0.2 < dog < both < 1


def test_the_vocabulary_has_no_repeats_and_the_papers_examples():
    known = words.everyday_words()
    assert len({word.casefold() for word in known}) == len(known) > 300
    assert {"basketball", "golf", "soccer", "swimming", "desert", "interview", "Eiffel Tower"} <= set(known)


@pytest.mark.parametrize("name", WORD_ENCODERS)
def test_the_shipped_embeddings_are_current_and_name_what_they_see(name):
    encoder, known = features.choose(name).words, words.everyday_words()
    shipped = np.load(files("vidtag.decision") / words.EMBEDDINGS)[encoder.fingerprint]
    assert len(shipped) == len(known), "run scripts/embed_vocabulary.py"
    if name == "siglip2-large" and not encoder.is_converted:
        pytest.skip("too large to download for a test")
    try:
        encoder.prepare()
    except VidtagError as error:
        pytest.skip(f"needs the real weights: {error}")
    assert np.vecdot(words.embed_words(encoder, known[::90]), shipped[::90]).min() > 0.997
    tags = ["cat", "coffee", "person", "beach"]
    for photograph, tag in zip(
        ("chelsea", "coffee", "astronaut")[: 3 if name == "siglip2" else 2], tags, strict=False
    ):
        x = encoder.embed_picture(getattr(skimage.data, photograph)())[None]
        assert (probabilities(x, *tags, encoder=encoder) >= 0.5).tolist() == [each == tag for each in tags]
