"""Videos in which every frame shows its own number and the sound says what time it is."""

from fractions import Fraction

import av
import numpy as np

RATE, SOUND_RATE = 25, 48_000
_BITS = 12


def numbered(number):
    """Black and white stripes that spell `number`, above a grey band that shows which way is up."""
    picture = np.full((64, 16 * _BITS, 3), 128, np.uint8)
    picture[:40] = np.repeat([230 if number >> bit & 1 else 30 for bit in range(_BITS)], 16)[:, None]
    return picture


def number_of(picture):
    height, width = picture.shape[:2]
    stripes = picture[height // 4, width // (2 * _BITS) :: width // _BITS].reshape(_BITS, -1).mean(axis=1)
    return sum(1 << bit for bit in range(_BITS) if stripes[bit] > 128)


def record(path, stamps, codec="libx264", *, sound=None, beeps=(), options=None, muxer=None, setup=None):
    """Frame `n` is shown at `n / RATE` seconds. `sound` is a codec, and `beeps` are in the same seconds."""
    stamps = list(stamps)
    with av.open(path, "w", options=muxer or {}) as out:
        film = out.add_stream(codec, RATE, {"g": "10", "sc_threshold": "0"} | (options or {}))
        coder = film.codec_context
        coder.height, coder.width = numbered(0).shape[:2]
        coder.pix_fmt, coder.thread_count = "yuvj420p" if codec == "mjpeg" else "yuv420p", 1
        track = sound and out.add_stream(sound, SOUND_RATE, layout="stereo")
        if setup:
            setup(out, film)
        shown = set(stamps)
        for stamp in range(stamps[0], stamps[-1] + 1):
            if stamp in shown:
                frame = av.VideoFrame.from_ndarray(numbered(stamp), "rgb24")
                frame.pts, frame.time_base = stamp, Fraction(1, RATE)
                out.mux(film.encode(frame))
            if track:
                out.mux(track.encode(_sound(stamp, beeps)))
        out.mux(film.encode(None) + (track.encode(None) if track else []))
    return path


def _sound(stamp, beeps):
    count = SOUND_RATE // RATE
    is_loud = any(0 <= stamp / RATE - beep < 0.19 for beep in beeps)
    tone = 0.5 * is_loud * np.sin(np.arange(count) * 2 * np.pi * 1000 / SOUND_RATE)
    frame = av.AudioFrame.from_ndarray(np.stack([tone, tone]).astype(np.float32), "fltp", "stereo")
    frame.sample_rate, frame.pts, frame.time_base = SOUND_RATE, stamp * count, Fraction(1, SOUND_RATE)
    return frame


def beeps_in(blocks, rate=8000):
    """When each beep starts, in blocks of (start, samples)."""
    loud = np.concatenate([[-9], *(start + np.flatnonzero(np.abs(x) > 0.2) / rate for start, x in blocks)])
    return loud[1:][np.diff(loud) > 0.1].tolist()


def damage_sound(path, packets):
    """Overwrite a slice of the sound's packets."""
    with av.open(path) as whole:
        places = [(packet.pos, packet.size) for packet in list(whole.demux(audio=0))[packets]]
    with path.open("r+b") as file:
        for position, size in places:
            file.seek(position)
            file.write(b"\x5a" * size)


def join(path, *recordings):
    path.write_bytes(b"".join(each.read_bytes() for each in recordings))
    return path
