"""From a video file to its shots and keyframes: the only code that knows about codecs."""
