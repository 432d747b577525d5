"""One small file for each way that real files break video tools."""

import errno
import os
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from films import CUTS, DURATION, LARGE, SMALL, pictures_of, read, shot, story, write

from vidtag.media import container


def assert_shows_the_story(path, cuts=CUTS, duration=DURATION, tolerance=10):
    """Cuts, duration, and keyframes that are upright, 16:9 and in the right colours."""
    source = story()
    for precise in (False, True):
        bag = read(path, precise=precise)
        assert (bag.status, bag.message) == ("ok", None)
        assert bag.cuts == pytest.approx(cuts, abs=0.041)
        assert bag.duration == pytest.approx(duration, abs=0.1)
        assert len(bag.keyframes.times) == len(cuts) + 1
        for time, picture in zip(bag.keyframes.times, pictures_of(bag), strict=True):
            assert picture.shape[1] / picture.shape[0] == pytest.approx(16 / 9, rel=0.06)
            expected = source[round((time + DURATION - duration) * 25)]
            assert np.abs(cv2.resize(picture, SMALL).astype(int) - expected).mean() < tolerance


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "more"),
    [
        ("phone.mp4", "libx264", "yuv420p", {}),
        ("phone.mov", "libx265", "yuv420p10le", {}),
        ("one_keyframe.mp4", "libx264", "yuv420p", {"options": {"g": "9999", "sc_threshold": "0"}}),
        ("trail_camera.avi", "mjpeg", "yuvj422p", {}),
        ("editing.mov", "prores", "yuv422p10le", {}),
        ("archive.mkv", "ffv1", "yuv444p", {}),
        ("browser.webm", "libvpx", "yuv420p", {"muxer": {"live": "1"}, "options": {"cpu-used": "8"}}),
        ("download.webm", "libvpx-vp9", "yuv420p", {"options": {"cpu-used": "8", "deadline": "realtime"}}),
        ("download.flv", "flv", "yuv420p", {}),
        ("download.wmv", "wmv2", "yuv420p", {}),
        ("b_frames.avi", "mpeg4", "yuv420p", {"options": {"bf": "2"}}),
        ("b_frames_h264.avi", "libx264", "yuv420p", {}),
        ("security.h264", "libx264", "yuv420p", {}),
        ("security.hevc", "libx265", "yuv420p", {}),
        ("dvd.mpg", "mpeg2video", "yuv420p", {"options": {"bf": "2"}}),
        ("late_start.ts", "libx264", "yuv420p", {"stamps": range(15000, 15075)}),
        ("dash_cam.mp4", "libx264", "yuv420p", {"muxer": {"movflags": "frag_keyframe+empty_moov"}}),
        ("screen.mov", "qtrle", "rgb24", {}),
    ],
)
def test_codecs_and_containers(tmp_path, name, codec, pix_fmt, more):
    assert_shows_the_story(write(tmp_path / name, story(), codec, pix_fmt=pix_fmt, **more))


def test_animated_gif(tmp_path):
    assert_shows_the_story(write(tmp_path / "a.gif", story(), "gif", pix_fmt="rgb8"), tolerance=25)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_turned_and_mirrored(tmp_path, turns, mirrored):
    stored = [np.rot90(picture[:, ::-1] if mirrored else picture, -turns) for picture in story()]
    path = write(
        tmp_path / "a.mp4", stored, setup=lambda _, s: s.set_display_rotation(90 * turns, hflip=mirrored)
    )
    assert_shows_the_story(path)
    assert (read(path).width, read(path).height) == SMALL


def test_anamorphic(tmp_path):
    def stretch(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(16, 9)

    assert_shows_the_story(
        write(tmp_path / "a.mp4", [cv2.resize(p, (90, 90)) for p in story()], setup=stretch)
    )


@pytest.mark.parametrize("bars", [(96, 0), (0, 40), (24, 32)])
def test_black_bars(tmp_path, bars):
    boxed = [np.pad(p, [(bars[0],) * 2, (bars[1],) * 2, (0, 0)]) for p in story((320, 180))]
    assert_shows_the_story(write(tmp_path / "a.mp4", boxed))


def test_a_title_on_black_is_not_cropped(tmp_path):
    title = cv2.putText(np.zeros((180, 320, 3), np.uint8), "END", (130, 100), 0, 1, (255, 255, 255))
    assert pictures_of(read(write(tmp_path / "a.mp4", [title] * 10)))[0].shape == (180, 320, 3)


@pytest.mark.parametrize("size", [(320, 180), LARGE])
def test_interlaced_pictures_are_not_combed(tmp_path, size):
    fields = list(shot("red", 20, size, pan=0.03))
    for top, bottom in zip(fields[::2], fields[1::2], strict=True):
        top[1::2] = bottom[1::2]
    bag = read(write(tmp_path / "a.ts", fields[::2], options={"flags": "+ildct+ilme", "crf": "12"}))
    rows = pictures_of(bag)[0].astype(int)
    assert np.abs(rows[1:-1] - (rows[2:] + rows[:-2]) / 2).mean() < 1.5


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr(tmp_path, transfer):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])

    def encode(picture):
        nits = 203 * (picture / 255) ** 2.4 @ to_bt2020.T + 1e-6
        if transfer == 16:
            power = (nits / 10000) ** 0.1593017578
            signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
        else:
            scene = nits / 1000 * (nits / 1000 @ [0.2627, 0.678, 0.0593])[..., None] ** (-1 / 6)
            bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
            signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
        return av.VideoFrame.from_ndarray((signal * 65535).astype(np.uint16), "rgb48le")

    def label(_, stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    path = write(tmp_path / "a.mp4", map(encode, story()), "libx265", pix_fmt="yuv420p10le", setup=label)
    assert_shows_the_story(path, tolerance=6)


def test_variable_rate(tmp_path):
    kept = [index for index in range(75) if index > 55 or index % 5 == 0]
    pictures = story()
    assert_shows_the_story(write(tmp_path / "a.mp4", [pictures[i] for i in kept], stamps=kept))


def test_edit_list_hides_the_start(tmp_path):
    assert_shows_the_story(write(tmp_path / "a.mp4", story(), stamps=range(-10, 65)), [0.8, 1.6], 2.6)


@pytest.mark.parametrize("restart", [0, 90000], ids=["back", "forward"])
def test_recordings_joined_end_to_end_with_a_new_clock_and_size(tmp_path, restart):
    first = write(tmp_path / "1.ts", story()[:40])
    second = write(tmp_path / "2.ts", story((256, 144))[40:], stamps=range(restart, restart + 35))
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert_shows_the_story(tmp_path / "a.ts")


def test_screen_recording_holds_its_frames(tmp_path):
    slides = [next(shot(colour, 1)) for colour in ("red", "blue", "green", "violet")]
    bag = read(write(tmp_path / "a.mkv", slides, stamps=[0, 25, 15_000, 2_500_000], options={"bf": "0"}))
    assert bag.cuts.tolist() == [1, 600, 100_000]


def test_single_frame(tmp_path):
    bag = read(write(tmp_path / "a.mp4", story()[:1]))
    assert (bag.status, bag.keyframes.times.tolist(), bag.keyframes.spans.tolist()) == (
        "ok",
        [0],
        [[0, 0.04]],
    )


def test_a_still_as_the_first_track(tmp_path):
    with av.open(write(tmp_path / "film.mp4", story())) as film, av.open(tmp_path / "a.mkv", "w") as out:
        cover = out.add_stream("mjpeg", 25, width=400, height=400, pix_fmt="yuvj420p")
        track = out.add_stream_from_template(film.streams.video[0])
        out.mux(cover.encode(av.VideoFrame(400, 400, "yuvj420p")))
        for packet in film.demux():
            if packet.size:
                packet.stream = track
                out.mux(packet)
    assert_shows_the_story(tmp_path / "a.mkv")


def test_title_that_is_not_utf8(tmp_path):
    path = write(
        tmp_path / "a.avi", story(), "mpeg4", setup=lambda c, _: c.metadata.update(title="XtX-title")
    )
    path.write_bytes(path.read_bytes().replace(b"XtX-title", b"\xe9t\xe9-title"))
    assert_shows_the_story(path)


@pytest.mark.parametrize(
    "name", ["12:30.mp4", "-dash.mp4", "100%d.jpg", "été 海.mp4", "wrong.avi", "caf\udce9"]
)
def test_awkward_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert_shows_the_story(write(tmp_path / "a.mp4", story()).rename(name))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_cut_off_download(tmp_path, name):
    muxer = {"movflags": "faststart"} if name == "a.mp4" else None
    path = write(tmp_path / name, story(), options={"bf": "0"}, muxer=muxer)
    with av.open(path) as whole:
        packet = list(whole.demux())[45]
    os.truncate(path, packet.pos + packet.size // 2 + 1)
    bag = read(path)
    assert bag.status == "partial"
    assert "cut off" in bag.message
    assert bag.cuts == pytest.approx([1.2])
    assert bag.duration == pytest.approx(1.8, abs=0.1)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.gif", "gif", "rgb8"),
        ("a.ogv", "libvpx", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.flv", "flv", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.mxf", "mpeg2video", "yuv420p"),
    ],
)
def test_half_a_file(tmp_path, name, codec, pix_fmt):
    path = write(tmp_path / name, story(), codec, pix_fmt=pix_fmt)
    assert read(path).status == "ok"
    os.truncate(path, path.stat().st_size // 2 + 1)
    assert read(path).status == "partial"


@pytest.mark.parametrize("ending", [b"", b";and then some"])
def test_a_whole_gif_may_end_oddly(tmp_path, ending):
    path = write(tmp_path / "a.gif", story()[:5], "gif", pix_fmt="rgb8")
    path.write_bytes(path.read_bytes()[:-1] + ending)
    assert read(path).status == "ok"


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_held_still_keeps_its_time(tmp_path, name):
    bag = read(write(tmp_path / name, story(), stamps=[*range(30), *range(1030, 1075)]))
    assert (bag.status, bag.duration) == ("ok", pytest.approx(43, abs=0.05))
    assert bag.cuts == pytest.approx([41.2, 42])
    held = bag.keyframes.rows[np.searchsorted(bag.keyframes.spans[:, 1], 40)]
    assert pictures_of(bag)[held].mean(axis=(0, 1)).argmax() == 0  # red, the first shot


@pytest.mark.parametrize(
    ("size", "status"), [(SMALL, "partial"), ((80, 44), "ok")], ids=["lens", "thumbnail"]
)
def test_a_second_video_track(tmp_path, size, status):
    with av.open(tmp_path / "a.mp4", "w") as out:
        tracks = [out.add_stream("mpeg4", 25, width=width, height=height) for width, height in (SMALL, size)]
        for track in tracks:
            frames = [av.VideoFrame.from_ndarray(picture, "rgb24") for picture in story()[:5]]
            out.mux([packet for frame in [*frames, None] for packet in track.encode(frame)])
    bag = read(tmp_path / "a.mp4")
    assert bag.status == status
    assert status == "ok" or bag.message == "only one of its 2 video tracks was read"


def test_a_dvd_title_in_parts(tmp_path):
    title = write(tmp_path / "title.vob", story(), "mpeg2video", options={"bf": "2"}).read_bytes()
    third = len(title) // 3 // 2048 * 2048
    for number, part in enumerate([title[:third], title[third : 2 * third], title[2 * third :]], 1):
        (tmp_path / f"VTS_01_{number}.VOB").write_bytes(part)
    assert_shows_the_story(tmp_path / "VTS_01_1.VOB")


def test_a_failing_disk_is_not_taken_for_damage(tmp_path, monkeypatch):
    def failing(*_):
        raise OSError(errno.EIO, "Input/output error")

    path = write(tmp_path / "a.mp4", story()[:5])
    monkeypatch.setattr(container._JoinedFiles, "readinto", failing)
    with pytest.raises(OSError, match="Input/output"), container.open_video(path):
        pass


def test_damage_in_the_middle(tmp_path):
    path = write(tmp_path / "a.mp4", story(), options={"bf": "0"})
    with av.open(path) as whole:
        packet = list(whole.demux())[40]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    bag = read(path)
    assert (bag.status, bag.message) == ("partial", "the file is damaged at 1.6 s")
    assert bag.cuts == pytest.approx(CUTS)


def test_an_absurd_size_in_the_index_is_damage_not_a_lack_of_memory(tmp_path):
    path = write(tmp_path / "a.mp4", story(), options={"bf": "0"})
    data = bytearray(path.read_bytes())
    entry = data.rindex(b"stsz") + 16 + 4 * 40
    data[entry : entry + 4] = (0x3FFFFFF0).to_bytes(4)
    path.write_bytes(data)
    assert read(path).status == "partial"


def test_broadcast_that_starts_between_keyframes(tmp_path):
    path = write(tmp_path / "a.ts", story(), options={"g": "10", "bf": "0"})
    with av.open(path) as whole:
        start = list(whole.demux())[4].pos
    path.write_bytes(path.read_bytes()[start:])
    assert_shows_the_story(path, [0.8, 1.6], 2.6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"This is a note, not a video.\n" * 200, "not a video"),
        (b"ffconcat version 1.0\nfile real.mp4\n", "playlist"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nreal.mp4\n#EXT-X-ENDLIST\n", "playlist"),
        (b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X" + bytes(4000), "macOS"),
        (None, "index"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_not_a_video(tmp_path, content, cause):
    real = write(tmp_path / "real.mp4", story()).read_bytes()
    (tmp_path / "a.mp4").write_bytes(real[: len(real) // 2] if content is None else content)
    bag = read(tmp_path / "a.mp4")
    assert bag.status == "error"
    assert cause in bag.message
    assert not len(bag.keyframes.times)


@pytest.mark.parametrize("cover", [False, True])
def test_sound_only(tmp_path, cover):
    with av.open(tmp_path / "a.mp4", "w") as out:
        sound = out.add_stream("aac", 8000)
        if cover:
            art = out.add_stream("mjpeg", 25, width=64, height=64, pix_fmt="yuvj420p")
            art.disposition = av.stream.Disposition.attached_pic.value
            out.mux(art.encode(av.VideoFrame(64, 64, "yuvj420p")))
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        out.mux(sound.encode(frame) + sound.encode(None))
    assert read(tmp_path / "a.mp4").message == "the file has sound but no video"


def test_pictures_past_the_limit_are_refused(tmp_path):
    side = 16000
    assert side * side > container.MAX_PIXELS
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W%d H%d F25:1 C420\nFRAME\n" % (side, side) + bytes(1000))
    assert "the limit is 16K" in read(tmp_path / "a.y4m").message
