"""Keyframes cover the video: what is in view gets one, and none stands for time that it does not resemble."""

from itertools import combinations, pairwise, product

import cv2
import numpy as np
import pytest
from films import COLOURS, LARGE, SMALL, shot, write
from hypothesis import given, settings
from hypothesis import strategies as st

from vidtag.shots.keyframes import Coverage, _segment
from vidtag.shots.locate import locate, rough_edges
from vidtag.shots.reader import Reader
from vidtag.shots.sampler import Gap, Sample
from vidtag.shots.survey import survey

CAMERA = {"preset": "superfast", "g": "10", "sc_threshold": "0", "bf": "0"}


def cover(path, **options):
    return survey(path, lambda time, picture: None, **options)


def scene(seconds, visit=(0, 0), *, size=SMALL, share=0.02, brightness=1.0, noise=2.0, drift=0.0):
    """A still view at 10 frames a second, crossed during `visit` by something that covers `share` of it."""
    rng, (width, height) = np.random.default_rng(0), size
    view = next(shot("green", 1, size)) * np.float32(0.6)
    grain = [rng.normal(0, noise, (height, width, 1)).astype(np.float32) for _ in range(5)]
    radius = round(np.sqrt(share * width * height / np.pi))
    for index in range(round(seconds * 10)):
        time, picture = index / 10, view.copy()
        if visit[0] <= time < visit[1]:
            way = 0.2 + 0.6 * (time - visit[0]) / (visit[1] - visit[0])
            cv2.circle(picture, (int(way * width), height * 2 // 3), radius, (140, 40, 20), -1)
        exposure = brightness * (1 + drift * np.sin(time))
        yield cv2.convertScaleAbs(np.maximum(0, picture * exposure + grain[index % 5]))


def claimed(bag, start, end):
    """From when to when the keyframes that were taken between two times stand."""
    taken = np.flatnonzero((start <= bag.keyframes.times) & (bag.keyframes.times < end))
    spans = bag.keyframes.spans[np.isin(bag.keyframes.rows, taken)]
    assert spans.size, "no keyframe was taken then"
    return spans.min(), spans.max()


@settings(max_examples=40)
@given(
    seconds=st.sampled_from([6, 12, 40]),
    place=st.floats(0, 1),
    stay=st.integers(8, 30),
    share=st.floats(0.005, 0.1),
    brightness=st.floats(0.15, 1.3),
    noise=st.floats(0, 3),
    drift=st.floats(0, 0.3),
)
def test_a_visitor_gets_keyframes_that_stand_for_its_visit_alone(
    tmp_path_factory, seconds, place, stay, share, brightness, noise, drift
):
    start = round(place * (seconds * 10 - stay))
    visit = start / 10, (start + stay) / 10
    bag = cover(
        write(
            tmp_path_factory.mktemp("film") / "a.mp4",
            scene(seconds, visit, share=share, brightness=brightness, noise=noise, drift=drift),
            rate=10,
        )
    )
    assert claimed(bag, *visit) == pytest.approx(visit, abs=0.45)


@settings(max_examples=15)
@given(seconds=st.integers(1, 45), pan=st.floats(0.002, 0.01), brightness=st.floats(0.15, 1))
def test_in_a_moving_video_every_moment_is_within_reach_of_its_keyframe(
    tmp_path_factory, seconds, pan, brightness
):
    there = [cv2.convertScaleAbs(p, alpha=brightness) for p in shot("red", int(1 / pan), pan=pan)]
    swing = there + there[-2:0:-1]
    pictures = [swing[index % len(swing)] for index in range(10 * seconds)]
    path = write(tmp_path_factory.mktemp("film") / "a.mp4", pictures, rate=10)
    keyframes = cover(path).keyframes
    for moment in (sample.time for sample in Reader(path) if sample.picture is not None):
        time = keyframes.times[keyframes.rows[np.searchsorted(keyframes.spans[:, 1], moment + 0.01)]]
        near = np.flatnonzero(
            np.abs(np.arange(len(pictures)) / 10 - moment) < Coverage().reach(seconds) + 0.01
        )
        shown = pictures[round(time * 10)]
        assert (
            min(cv2.norm(shown, pictures[each], cv2.NORM_L1) for each in near) < 5 * brightness * shown.size
        )


@settings(max_examples=50)
@given(seed=st.integers(0, 10**6), count=st.integers(1, 7), reach=st.floats(0, 4))
def test_segments_are_the_cheapest_within_reach(seed, count, reach):
    rng = np.random.default_rng(seed)
    costs, prices, times = rng.random((count, count)), rng.random(count), np.cumsum(rng.random(count))

    def price(chosen):
        allowed = (np.abs(times[chosen] - times) <= reach).all()
        return prices[np.unique(chosen)].sum() + costs[chosen, range(count)].sum() if allowed else np.inf

    splits = (
        list(pairwise([0, *at, count])) for n in range(count) for at in combinations(range(1, count), n)
    )
    every = (
        np.repeat(keyframes, np.diff(groups).ravel())
        for groups in splits
        for keyframes in product(*(range(*group) for group in groups))
    )
    assert price(_segment(costs, prices, times, reach)) == pytest.approx(min(map(price, every)))


def test_a_moving_clip_of_ten_seconds_has_about_four_keyframes(tmp_path):
    bag = cover(write(tmp_path / "a.mp4", shot("red", 250)))
    assert 4 <= len(bag.keyframes.times) <= 5
    assert not bag.steady
    assert not bag.at_rest.any()


def test_a_still_view_has_one_keyframe_however_long_and_in_changing_light(tmp_path):
    bag = cover(write(tmp_path / "a.mp4", scene(130, drift=0.2), rate=10))
    assert (len(bag.keyframes.times), bag.keyframes.spans.tolist(), bag.steady) == (1, [[0, 130]], True)


def test_leaves_that_never_rest_hide_no_visitor_and_cost_no_keyframes(tmp_path):
    rng, pictures = np.random.default_rng(0), list(scene(60, (31, 33)))
    for picture in pictures:
        leaves = cv2.resize(
            rng.integers(0, 16, (8, 12, 3), np.uint8), (48, 32), interpolation=cv2.INTER_NEAREST
        )
        picture[:32, 110:158] += leaves
    bag = cover(write(tmp_path / "a.mp4", pictures, rate=10))
    assert claimed(bag, 31, 33) == pytest.approx((31, 33), abs=0.1)
    assert len(bag.keyframes.times) <= 3
    assert bag.keyframes.spans[~bag.at_rest].ravel()[[0, -1]] == pytest.approx((31, 33), abs=0.1)


def test_the_keyframe_is_sharp(tmp_path):
    sharp = np.random.default_rng(0).integers(-25, 25, (90, 160, 1)) + next(shot("red", 1))
    sharp = sharp.clip(0, 255).astype(np.uint8)
    pictures = [sharp if 50 <= index < 70 else cv2.GaussianBlur(sharp, (0, 0), 1) for index in range(100)]
    assert any(2 <= time < 2.8 for time in cover(write(tmp_path / "a.mp4", pictures)).keyframes.times)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_held_frame_stands_until_the_next_is_shown(tmp_path, suffix):
    pictures = [*shot("red", 30), *shot("blue", 30)]
    stamps = [index + 1000 * (index >= 30) for index in range(60)]
    bag = cover(write(tmp_path / f"a.{suffix}", pictures, stamps=stamps))
    assert bag.cuts == pytest.approx([41.2], abs=0.05)
    assert claimed(bag, 0, 1.2) == pytest.approx((0, 41.2), abs=0.05)


def test_a_picture_that_comes_back_is_described_once(tmp_path):
    pictures = [p for colour in ("red", "blue", "red", "blue") for p in shot(colour, 30, pan=0)]
    path = write(tmp_path / "a.mp4", pictures)
    assert cover(path).keyframes.rows.tolist() == [0, 1, 0, 1]
    assert cover(path, mode="cuts").keyframes.rows.tolist() == [0, 1, 2, 3]


def test_brief_shots_share_keyframes_unless_shots_are_listed(tmp_path):
    colours = list(COLOURS) * 5
    path = write(tmp_path / "a.mp4", [p for n, colour in enumerate(colours) for p in shot(colour, 8, seed=n)])
    bag = cover(path)
    assert len(bag.cuts) == 19
    assert len(bag.keyframes.times) <= 10
    assert len(cover(path, mode="cuts").keyframes.times) == 20


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """A camera's file, with cuts at 2.3 s and 5.6 s, between its keyframes."""
    shots = shot("red", 23, LARGE, 0.01), shot("blue", 33, LARGE, 0.01), shot("green", 34, LARGE, 0.01)
    path = tmp_path_factory.mktemp("film") / "takes.mp4"
    return write(path, (picture for each in shots for picture in each), rate=10, options=CAMERA)


def test_tagging_leaves_cuts_between_codec_keyframes_undecoded(takes):
    assert all(sample.time in range(9) for sample in Reader(takes, "cover") if sample.time < 8)
    assert cover(takes).cuts.tolist() == [2.5, 5.5]


def test_change_that_goes_on_from_gap_to_gap_is_motion_unless_it_grows():
    calm, change, cut, motion = Gap.NO_CUT, Gap.CHANGE, Gap.CUT_SOMEWHERE, Gap.MOTION
    judged = [change, change, cut, cut, change, calm, cut]
    findings = [each for second, gap in enumerate(judged) for each in (gap, Sample(second, None))]
    marked = [sample.gap for sample in Reader(None)._samples(findings)]
    assert marked == [change, motion, cut, motion, motion, calm, cut]


@pytest.mark.parametrize("threads", [1, 3])
def test_only_the_edges_asked_for_are_located(takes, threads):
    bag = cover(takes, threads=threads)
    assert rough_edges(bag, [0, 2.5, 9]) == [2.5]
    assert locate(takes, bag, [0, 5.5], threads=threads) == {0: 0, 5.5: 5.6}
    assert locate(takes, bag, [5.5, 2.5], threads=threads) == {2.5: 2.3, 5.5: 5.6}


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_a_visit_in_a_large_video_is_seen_and_located(tmp_path, suffix):
    pictures = scene(9, (3.8, 5.2), size=LARGE, share=0.01)
    bag = cover(path := write(tmp_path / f"a.{suffix}", pictures, rate=10, options=CAMERA))
    edges = claimed(bag, 3.8, 5.2)
    located = locate(path, bag, edges)
    assert [located[edge] for edge in edges] == pytest.approx([3.8, 5.2], abs=0.01)


@pytest.mark.parametrize("options", [{"sc_threshold": "0", "g": "50"}, {"keyint_min": "25"}])
def test_a_shot_that_lies_between_two_codec_keyframes_is_seen(tmp_path, options):
    shots = shot("red", 15, LARGE, 0.01), shot("blue", 25, LARGE, 0.01), shot("green", 30, LARGE, 0.01)
    pictures = (picture for each in shots for picture in each)
    bag = cover(write(tmp_path / "a.mp4", pictures, rate=10, options={"preset": "superfast"} | options))
    assert claimed(bag, 1.5, 4)[0] == 1.5
