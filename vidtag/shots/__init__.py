"""Decide which frames to look at, find the cuts, and choose keyframes."""

from typing import Literal

KEYFRAME_VERSION = 5
"""Raise it when the same video would give other keyframes."""

Mode = Literal["cover", "cuts", "frames"]
"""How closely a video is read.

`cover` sees all that the video shows and leaves edges rough; a picture that comes back has one keyframe.
`cuts` places every cut, and gives each shot keyframes of its own. `frames` does so from every frame.
"""
