"""Matrices, transparency and Dolby Vision come out in the colours that a player shows."""

import re

import av
import numpy as np
import pytest
from films import read, write

from vidtag.media.frames import frames_at

ORANGE = np.array([200, 110, 40])


def planes(values, size=(64, 48), bits=8):
    """A flat 4:4:4 frame, given what its three planes hold."""
    kind, name = (np.uint8, "yuv444p") if bits == 8 else (np.uint16, "yuv444p10le")
    frame = av.VideoFrame(*size, name)
    for plane, value in zip(frame.planes, values, strict=True):
        plane.update(np.full(plane.buffer_size // np.dtype(kind).itemsize, round(value), kind).tobytes())
    return frame


def limited(luma, first, second, bits=8):
    return np.array([16 + 219 * luma, 128 + 224 * first, 128 + 224 * second]) * 2 ** (bits - 8)


def labelled(**labels):
    return lambda _, stream: [setattr(stream.codec_context, name, value) for name, value in labels.items()]


def colour(path):
    ((_, picture),) = frames_at(path, [0])
    return picture.mean(axis=(0, 1))


def pq(light):
    power = (light * 203 / 10000) ** 0.1593017578
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def test_ycgco(tmp_path):
    r, g, b = ORANGE / 255
    frame = planes(limited(r / 4 + g / 2 + b / 4, g / 2 - r / 4 - b / 4, r / 2 - b / 2))
    path = write(tmp_path / "a.mp4", [frame], pix_fmt="yuv444p", setup=labelled(colorspace=8))
    assert colour(path) == pytest.approx(ORANGE, abs=4)


@pytest.mark.parametrize(("size", "red", "blue"), [((1280, 536), 0.2126, 0.0722), ((720, 576), 0.299, 0.114)])
def test_an_untagged_matrix_goes_by_width_as_well_as_height(tmp_path, size, red, blue):
    r, g, b = ORANGE / 255
    luma = red * r + (1 - red - blue) * g + blue * b
    frame = planes(limited(luma, (b - luma) / (2 - 2 * blue), (r - luma) / (2 - 2 * red)), size)
    assert colour(write(tmp_path / "a.mp4", [frame], pix_fmt="yuv444p")) == pytest.approx(ORANGE, abs=2)


@pytest.mark.parametrize("matrix", [3, 10, 11, 12, 13, 16, 17])
def test_any_other_matrix_is_read(tmp_path, matrix):
    frame = planes(limited(0.5, 0, 0))
    path = write(tmp_path / "a.mkv", [frame], "ffv1", pix_fmt="yuv444p", setup=labelled(colorspace=matrix))
    assert colour(path) == pytest.approx([128] * 3, abs=3)


def test_ictcp(tmp_path):
    to_lms = np.array([[0.2958, 0.6231, 0.0812], [0.1562, 0.7273, 0.1165], [0.0351, 0.1566, 0.8083]])
    mix = np.array([[0.5, 0.5, 0], [1.6138, -3.3235, 1.7097], [4.3782, -4.2456, -0.1326]])
    frame = planes(limited(*mix @ pq(to_lms @ (ORANGE / 255) ** 2.4), bits=10), bits=10)
    label = labelled(colorspace=14, color_trc=16, color_primaries=9)
    path = write(tmp_path / "a.mkv", [frame], "ffv1", pix_fmt="yuv444p10le", setup=label)
    assert colour(path) == pytest.approx(ORANGE, abs=8)


def dolby_vision_unit():
    """The least reference processing unit of profile 5: curves that change nothing."""

    def golomb(number):
        return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)

    bits = f"{2:06b}{18:011b}{0:08b}1000{golomb(23)}011{golomb(2) * 2}{golomb(4)}000001" + "00" + "111"
    bits += f"1{0:010b}{1023:010b}" * 3 + "11" + f"110{golomb(0)}{0:023b}{golomb(1)}{0:023b}" * 3
    body = int(bits + "0" * (-len(bits) % 8), 2).to_bytes((len(bits) + 7) // 8) + b"CRC!\x80"
    return b"\0\0\1\x7c\x01\x19" + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", body)


@pytest.mark.parametrize("has_base_layer", [False, True])
def test_dolby_vision_without_a_base_layer_is_approximated_and_says_so(tmp_path, has_base_layer):
    to_lms = np.array([[0.3139, 0.6395, 0.0466], [0.1553, 0.7579, 0.0867], [0.0178, 0.1095, 0.8729]])
    lms = (0.94 * np.eye(3) + 0.02) @ to_lms @ (ORANGE / 255) ** 2.4
    ipt = np.array([[0.4, 0.4, 0.2], [4.455, -4.851, 0.396], [0.8056, 0.3572, -1.1628]]) @ pq(lms)
    frame = planes(1023 * ipt + [0, 512, 512], bits=10)
    frame.color_range = 2
    label = labelled(color_range=2, **{"colorspace": 9, "color_trc": 16} if has_base_layer else {})
    path = write(tmp_path / "a.hevc", [frame], "libx265", pix_fmt="yuv444p10le", setup=label)
    path.write_bytes(path.read_bytes() + dolby_vision_unit())
    bag = read(path)
    if has_base_layer:
        assert bag.status == "ok"
    else:
        assert colour(path) == pytest.approx(ORANGE, abs=10)
        assert bag.status == "partial"
        assert "Dolby Vision" in bag.message


@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mov", "qtrle", "argb"),
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
    ],
)
def test_a_title_shows_against_transparency(tmp_path, name, codec, pix_fmt, ink):
    title = np.full((48, 64, 4), [ink, ink, ink, 0], np.uint8)
    title[16:32, 16:48, 3] = 255
    path = write(tmp_path / name, [av.VideoFrame.from_ndarray(title, "rgba")], codec, pix_fmt=pix_fmt)
    ((_, picture),) = frames_at(path, [0])
    assert [picture[24, 32, 1], picture[4, 4, 1]] == pytest.approx([ink, 128], abs=4)


def test_an_alpha_channel_that_was_never_filled_hides_nothing(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.full((48, 64, 4), [*ORANGE, 0], np.uint8), "rgba")
    assert colour(write(tmp_path / "a.mov", [frame], "qtrle", pix_fmt="argb")) == pytest.approx(ORANGE)
