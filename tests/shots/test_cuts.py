"""Shot boundaries, whether every frame is decoded or few are."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from films import COLOURS, CUTS, LARGE, SMALL, pictures_of, read, shot, slide, story, write
from hypothesis import given, settings
from hypothesis import strategies as st

from vidtag.shots import pieces
from vidtag.shots.boundaries import find_boundaries
from vidtag.shots.compare import difference
from vidtag.shots.reader import Reader
from vidtag.shots.sampler import Gap, Sample

QUICK = {"preset": "superfast"}
FIXED = QUICK | {"g": "25", "sc_threshold": "0"}
ENCODINGS = {
    "keyframes on cuts": ("libx264", "yuv420p", QUICK),
    "camera": ("libx264", "yuv420p", FIXED | {"bf": "0"}),
    "constant rate": ("mpeg2video", "yuv420p", {"g": "50", "sc_threshold": "1000000000", "bf": "2"}),
    "padded rate": (
        "libx264",
        "yuv420p",
        FIXED | {"x264-params": "nal-hrd=cbr:bitrate=900:vbv-maxrate=900:vbv-bufsize=90"},
    ),
    "one keyframe": ("libx264", "yuv420p", FIXED | {"g": "9999"}),
    "open groups": ("libx264", "yuv420p", FIXED | {"x264-params": "open-gop=1"}),
    "rolling refresh": ("libx264", "yuv420p", FIXED | {"intra-refresh": "1", "bf": "0"}),
    "only keyframes": ("mjpeg", "yuvj420p", {}),
}


def blend(kind, size, frames=20):
    """Red, then from 1.6 s a gradual change, then blue."""
    red, blue = list(shot("red", 40 + frames, size)), list(shot("blue", 40 + frames, size))
    middle = []
    for index, (a, b) in enumerate(zip(red[40:], blue, strict=False)):
        share = (index + 0.5) / frames
        if kind == "wipe":
            edge = int(share * size[0])
            middle.append(np.hstack([b[:, :edge], a[:, edge:]]))
        else:
            weights = (
                (1 - share, share) if kind == "dissolve" else (max(0, 1 - 2 * share), max(0, 2 * share - 1))
            )
            middle.append(
                cv2.addWeighted(a, weights[0], b, weights[1], 255 * (1 - sum(weights)) * (kind == "white"))
            )
    return red[:40] + middle + blue[frames:]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_cuts_in_a_large_video_with_any_number_of_threads(tmp_path, encoding):
    codec, pix_fmt, options = ENCODINGS[encoding]
    pictures = story(LARGE, (("red", 61), ("blue", 14), ("green", 63)))
    path = write(tmp_path / "a.mkv", pictures, codec, pix_fmt=pix_fmt, options=options)
    bag, threaded = read(path), read(path, threads=3)
    assert bag.status == "ok"
    assert bag.cuts == pytest.approx([2.44, 3.0], abs=0.2)
    assert (threaded.keyframes.spans.tolist(), threaded.thumbnails) == (
        bag.keyframes.spans.tolist(),
        bag.thumbnails,
    )
    assert read(path, precise=True).cuts.tolist() == [2.44, 3.0]


def test_most_of_a_calm_large_video_is_never_decoded(tmp_path):
    path = write(tmp_path / "a.mp4", shot("red", 200, LARGE, pan=1 / 960), options=FIXED | {"bf": "0"})
    assert len(list(Reader(path, "cuts"))) < 50
    assert len(list(Reader(path, "frames"))) == 200


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1"])
def test_frames_that_none_depends_on_are_skipped(tmp_path, codec):
    options = {"libx264": QUICK, "libsvtav1": {"preset": "12"}}[codec]
    path = write(tmp_path / "a.mp4", shot("red", 60, LARGE), codec, options=options)
    assert 15 <= len(list(Reader(path, "cuts"))) <= 45
    assert len(list(Reader(path, "frames"))) == 60


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize("kind", ["dissolve", "black", "white", "wipe"])
def test_a_gradual_change_is_one_boundary(tmp_path, kind, size):
    assert read(write(tmp_path / "a.mp4", blend(kind, size), options=FIXED)).cuts == pytest.approx(
        [2], abs=0.45
    )


def test_fading_in_and_out_at_the_ends_is_no_boundary(tmp_path):
    gains = np.minimum(1, np.minimum(np.arange(80), np.arange(80)[::-1]) / 15)
    pictures = [(p * gain).astype(np.uint8) for p, gain in zip(shot("red", 80), gains, strict=True)]
    bag = read(write(tmp_path / "a.mp4", pictures))
    assert not len(bag.cuts)
    assert all(picture.mean() > 60 for picture in pictures_of(bag))


@pytest.mark.parametrize(("frames", "light"), [(1, 110), (3, 110), (2, 255)])
def test_a_flash_is_no_cut(tmp_path, frames, light):
    pictures = list(shot("blue", 60))
    pictures[30 : 30 + frames] = [cv2.add(p, np.full_like(p, light)) for p in pictures[30 : 30 + frames]]
    bag = read(write(tmp_path / "a.mp4", pictures))
    assert not len(bag.cuts)
    assert all(picture.mean() < 130 for picture in pictures_of(bag))


def test_a_fast_pan_with_repeated_frames_is_one_shot(tmp_path):
    pictures = [picture for picture in shot("green", 19, pan=0.05) for _ in range(3)]
    assert not len(read(write(tmp_path / "a.mp4", pictures)).cuts)


def test_a_jump_cut_is_not_hidden_by_changes_across_or_beyond_a_gap():
    before, after = (list(shot("green", 3, (64, 36), pan=0.1, seed=seed)) for seed in (0, 1))
    assert 0.2 < difference(before[2], after[0]) < 0.5  # too little to be a cut whatever lies around it
    red = next(shot("red", 1, (64, 36)))
    seen = [(0, red, False), (0.2, before[0], False)]
    seen += [(2, before[1], True), (4, before[2], True), (4.04, after[0], False)]
    seen += [(4.08, after[0], False), (6, after[2], True), (6.04, red, False)]
    samples = [Sample(time, sketch, gap=Gap.NO_CUT if gap else None) for time, sketch, gap in seen]
    assert find_boundaries(samples)[0] == [1, 4, 7]


@pytest.mark.parametrize("share", [1, 0.3, 0.15])
def test_cuts_in_dim_grey_footage(tmp_path, share):
    shots = [shot("green", 25, seed=seed) for seed in range(4)]
    grey = [cv2.convertScaleAbs(picture[..., [1, 1, 1]], alpha=share) for each in shots for picture in each]
    assert read(write(tmp_path / "a.mp4", grey)).cuts.tolist() == [1, 2, 3]


def test_cuts_of_a_film_inside_a_fixed_frame(tmp_path):
    pictures = []
    for film in story((64, 36)):
        pictures.append(next(shot("violet", 1, pan=0)))
        pictures[-1][20:56, 80:144] = film
    assert read(write(tmp_path / "a.mp4", pictures)).cuts.tolist() == CUTS


@pytest.mark.parametrize(("size", "interval"), [((480, 270), "50"), (LARGE, "15"), (LARGE, "22")])
def test_each_text_slide_is_a_shot(tmp_path, size, interval):
    pictures = [slide(number, size) for number in range(4) for _ in range(15)]
    bag = read(write(tmp_path / "a.mp4", pictures, rate=5, options=FIXED | {"g": interval}))
    assert (bag.cuts.tolist(), len(bag.keyframes.times)) == ([3, 6, 9], 4)


def test_a_lorry_that_fills_its_lane_is_no_film_in_a_frame(tmp_path):
    view, lorry = next(shot("green", 1)), next(shot("red", 1))
    pictures = [view.copy() for _ in range(125)]
    for index, picture in enumerate(pictures):
        lane = np.s_[45:75, max(0, 8 * (index - 70)) : max(0, 8 * (index - 30))]
        picture[lane] = lorry[lane]
    assert not len(read(write(tmp_path / "a.mp4", pictures)).cuts)


def test_a_cut_just_after_the_end_of_a_window_is_kept(tmp_path, monkeypatch):
    path = write(tmp_path / "a.mp4", story(shots=(("red", 110), ("blue", 100))))
    for seconds in np.arange(6.5, 8.4, 0.08):
        monkeypatch.setattr(pieces, "_WINDOW_SECONDS", seconds)
        assert read(path).cuts.tolist() == [4.4]


def test_exposure_that_follows_a_white_visitor_is_no_dissolve(tmp_path):
    scene = cv2.addWeighted(
        next(shot("green", 1))[..., [1, 1, 1]], 0.25, np.zeros((90, 160, 3), np.uint8), 0, 80
    )
    pictures = []
    for way in np.clip(np.arange(-30, 50) / 20, 0, 1):
        pictures.append(cv2.convertScaleAbs(scene, alpha=1 - way / 2))
        pictures[-1][90 - round(60 * way) :, 50:90] = 250
    assert not len(read(write(tmp_path / "a.mp4", pictures)).cuts)


@settings(max_examples=25)
@given(
    lengths=st.lists(st.integers(1, 40), min_size=1, max_size=6),
    rate=st.sampled_from([1, 3, 12, 25, 60]),
    pan=st.sampled_from([0, 0.002, 0.05]),
    black=st.sets(st.integers(0, 5)),
    window=st.sampled_from([4, 12, 150]),
)
def test_shots_tile_the_video_and_hold_their_keyframes(tmp_path_factory, lengths, rate, pan, black, window):
    colours = list(COLOURS) * 2
    pictures = [
        p * (n not in black) for n, frames in enumerate(lengths) for p in shot(colours[n], frames, pan=pan)
    ]
    path = write(tmp_path_factory.mktemp("film") / "a.mkv", pictures, rate=rate)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "_WINDOW_PICTURES", window)
        bag = read(path)
    assert bag.duration == pytest.approx(len(pictures) / rate, abs=0.003)
    assert [0, *bag.keyframes.spans[:, 1]] == [*bag.keyframes.spans[:, 0], bag.duration]
    assert (bag.keyframes.spans[:, 1] > bag.keyframes.spans[:, 0]).all()
    assert set(bag.keyframes.rows) == set(range(len(bag.keyframes.times)))
    for start, end in pairwise([0, *bag.cuts, bag.duration]):
        times = bag.keyframes.times[
            bag.keyframes.rows[(start <= bag.keyframes.spans[:, 0]) & (bag.keyframes.spans[:, 0] < end)]
        ]
        assert times.size
        assert ((start <= times) & (times < end)).all()
