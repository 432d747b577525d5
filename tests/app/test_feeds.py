"""Which moments are asked about, on made-up scores."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidtag import features
from vidtag.app.feeds import choose, span_of
from vidtag.app.fitting import score_tag
from vidtag.app.groups import find_groups
from vidtag.app.history import Tag
from vidtag.app.library import Stacker
from vidtag.app.verdicts import Verdict
from vidtag.bags import Bag, Timeline, Track
from vidtag.labels import LabelledVideo

FEATURES = features.choose("moments")


def stack_of(topics):
    """A video for each list of topics, with a keyframe of one second for each."""
    stacker, rng = Stacker(FEATURES), np.random.default_rng(0)
    for number, own in enumerate(topics):
        starts = np.arange(len(own), dtype=float)
        timeline = Timeline(starts + 0.5, np.column_stack([starts, starts + 1]), np.arange(len(own)))
        vectors = np.eye(4).repeat(96, axis=1)[own] + rng.normal(0, 0.1, (len(own), 384))
        tracks = {"moments": Track(vectors.astype(np.float16), timeline)}
        stacker.add(
            Path(f"{number}.mp4"), Bag("ok", None, str(number), len(own), keyframes=timeline, tracks=tracks)
        )
    return stacker.stack()


@pytest.mark.parametrize(
    ("feed", "answer", "first"),
    [("likely", True, 59), ("borderline", False, 30), ("suggested", False, 59), ("suggested", True, 30)],
)
def test_suggestions_turn_to_the_borderline_once_yeses_lead(feed, answer, first):
    verdicts = dict.fromkeys(range(12), Verdict().answered(answer))
    chosen = choose(
        feed, stack_of([[0]] * 60), np.arange(60) / 60, 0.5, verdicts, (), np.random.default_rng(0)
    )
    assert chosen[0] == first


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=8),
    st.sampled_from(["suggested", "borderline", "random"]),
)
def test_every_moment_is_asked_about_once_and_every_video_before_any_again(sizes, feed):
    stack, rng, verdicts, asked = stack_of([[0] * size for size in sizes]), np.random.default_rng(0), {}, []
    scores = rng.random(sum(sizes))
    while len(chosen := choose(feed, stack, scores, 0.5, verdicts, (), rng, count=3)):
        for keyframe in chosen:
            video = stack.videos[number := stack.owners[keyframe]]
            span = span_of(video.bag, keyframe - stack.offsets[number])
            verdicts[number] = verdicts.get(number, Verdict()).answered(False, span, video.bag.duration)
        asked += chosen.tolist()
        assert len(asked) <= sum(sizes)
    assert sorted(asked) == list(range(sum(sizes)))
    assert len(set(stack.owners[asked[: len(sizes)]])) == len(sizes)


def test_skipped_videos_are_not_asked_about():
    stack = stack_of([[0, 0]] * 3)
    chosen = choose("likely", stack, np.arange(6) / 6, 0.5, {}, {0, 2}, np.random.default_rng(0))
    assert chosen.tolist() == [3, 2]


def test_a_large_library_still_yields_its_rare_examples_and_its_groups():
    topics = [[1] * 40, [2] * 40] * 120
    rare = range(0, 240, 20)
    for number in rare:
        topics[number] = [*[1] * 39, 3]
    stack = stack_of([[3]] * 3 + topics)
    labelled = [LabelledVideo(video.paths[0], ("rare",) * (video.number < 3)) for video in stack.videos]
    examples = [(labelled[number], stack.videos[number].bag) for number in (0, 1, 2, 4, 5, 6, 7)]
    scores, _ = score_tag(Tag("rare"), examples, stack, FEATURES)
    assert (scores == 0).any()
    assert sorted(stack.owners[np.argsort(-scores)[:15]]) == [0, 1, 2, *(3 + number for number in rare)]
    kinds = stack.vectors[:, ::96].argmax(axis=1)
    assert all(len(set(kinds[group.keyframes]) - {3}) <= 1 for group in find_groups(stack, None))
