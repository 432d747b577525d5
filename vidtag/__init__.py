"""Learn your own tags from whole-video labels, then find which tags a new video has, and when."""

__version__ = "0.1.0"
