"""The former name of `packets`."""

from vidtag.media.packets import TICKS, PacketReader
from vidtag.media.packets import Gop as Stretch

__all__ = ["TICKS", "PacketReader", "Stretch"]
