"""Frame rates and SMPTE timecodes, as video editors count them."""

import re
from dataclasses import dataclass
from fractions import Fraction


def exact_rate(rate: float) -> Fraction:
    """The fraction behind a measured frame rate: 29.97 is 30000/1001."""
    whole = Fraction(max(1, round(rate)))
    nearest = min(whole, whole * Fraction(1000, 1001), key=lambda usual: abs(usual - rate))
    return nearest if abs(nearest - rate) < 0.01 else Fraction(rate).limit_denominator(10_000)


@dataclass(frozen=True)
class Timecode:
    """A frame, counted from midnight."""

    frame: int
    timebase: int
    """Frame numbers in a second: 30 at 29.97 frames a second."""
    dropped: int = 0
    """Drop-frame counting skips this many numbers at the start of nine minutes in ten."""

    @classmethod
    def parse(cls, text: str, rate: Fraction) -> Timecode:
        """`01:00:00:00`, or `01:00:00;00` for drop-frame. Anything else is midnight."""
        timebase = max(1, round(rate))
        found = re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;])(\d{1,3})", text)
        if not found:
            return cls(0, timebase)
        # Some cameras set the flag at 24 frames a second, where it means nothing.
        dropped = timebase // 15 if found[4] == ";" and timebase % 30 == 0 else 0
        minutes = int(found[1]) * 60 + int(found[2])
        number = (minutes * 60 + int(found[3])) * timebase + int(found[5])
        return cls(number - dropped * (minutes - minutes // 10), timebase, dropped)

    def __add__(self, frames: int) -> Timecode:
        return Timecode(self.frame + frames, self.timebase, self.dropped)

    def __str__(self) -> str:
        short_minute = 60 * self.timebase - self.dropped
        tens, rest = divmod(self.frame, 10 * short_minute + self.dropped)
        skips = 9 * tens + max(0, rest - self.dropped) // short_minute
        seconds, frame = divmod(self.frame + self.dropped * skips, self.timebase)
        mark = ";" if self.dropped else ":"
        return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}{frame:02}"
