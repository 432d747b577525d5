"""Words as evidence, with a text encoder whose words have known directions."""

import zlib
from importlib.resources import files

import numpy as np
import pytest
import skimage.data

from vidtag import features, names
from vidtag.errors import VidtagError
from vidtag.features.encoders import sources
from vidtag.features.encoders.published import PUBLISHED

COLUMNS = slice(0, 768)


def direction(word):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(768) / 768**0.5


def picture(**matches):
    return direction("any picture") * 0.3 + sum(match * direction(word) for word, match in matches.items())


@pytest.fixture
def asked(monkeypatch):
    """The texts that were embedded. A text is the sum of its words, and a wolf is much like a dog."""
    texts = []

    def embed_texts(new, weights=None):
        texts.extend(new)
        words = [text.lower().replace("wolf", "wolf dog").split() for text in new]
        return np.array([sum(map(direction, each)) for each in words], np.float32)

    monkeypatch.setattr(features, "embed_texts", embed_texts)
    return texts


def tags_of(bag, *words):
    predictor = names.zero_shot(words, COLUMNS)
    return [word for word, p in zip(words, predictor.predict(np.array(bag))[0], strict=True) if p >= 0.5]


def test_one_word_is_judged_alone(asked):
    assert tags_of([picture(dog=0.25)], "dog") == ["dog"]
    assert tags_of([picture(car=0.25)], "dog") == []


def test_words_that_share_a_frame_are_all_found(asked):
    assert tags_of([picture(dog=0.3, beach=0.18)], "dog", "beach", "night") == ["dog", "beach"]


def test_a_similar_word_explains_a_match_away(asked):
    dog = [picture(dog=0.19)]
    assert tags_of(dog, "wolf") == ["wolf"]
    assert tags_of(dog, "wolf", "dog") == ["dog"]


def test_a_word_is_found_in_a_part_of_a_video(asked):
    assert tags_of([picture(car=0.25)] * 9 + [picture(dog=0.25)], "dog", "beach") == ["dog"]


@pytest.mark.parametrize("name", ["red_fox", "red/fox", "RedFox", "red-fox", " red | fox "])
def test_separators_in_a_name_are_read_as_spaces(asked, name):
    found, expected = names.name_prior([name, "red fox"], COLUMNS).names.T
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["_", "{}", "猫", "x" * 5000])
def test_any_name_gives_a_probability(asked, name):
    video, _ = names.zero_shot([name, name + "_"], COLUMNS).predict(picture(dog=0.2)[None])
    assert ((video >= 0) & (video < 0.5)).all()


def test_a_query_scores_each_keyframe(asked):
    bag = np.array([picture(car=0.25), picture(dog=0.25), picture(dog=0.25, beach=0.25)])
    car, dog, both = names.query_scorer("dog beach", COLUMNS)(bag)
    assert 0 < car < 0.2 < dog < both < 1


def test_the_vocabulary_has_no_repeats_and_the_papers_examples():
    words = names.vocabulary()
    assert len({word.casefold() for word in words}) == len(words) > 300
    assert {"basketball", "golf", "soccer", "swimming", "desert", "interview", "Eiffel Tower"} <= set(words)


def test_the_shipped_embeddings_are_current_and_name_what_they_see(monkeypatch):
    shipped = np.load(files("vidtag") / names.EMBEDDINGS)
    words = names.reference_words()
    assert len(shipped) == len(words), "run scripts/embed_vocabulary.py"
    try:
        sources.download(PUBLISHED["siglip"])
    except VidtagError as error:
        pytest.skip(f"needs the real weights: {error}")
    assert np.vecdot(names.embed_words(words[::40]), shipped[::40]).min() > 0.99
    for photograph, word in ((skimage.data.chelsea(), "cat"), (skimage.data.coffee(), "coffee")):
        bag = features.describe(photograph, ["siglip"])[None]
        assert word in tags_of(bag, *names.vocabulary())
        assert tags_of(bag, "cat", "coffee", "beach") == [word]
