"""Failures that a user can act on. Their messages are printed as they are, without a traceback."""


class VidtagError(Exception):
    """The call cannot be carried out; the message names the cause and, where there is one, the fix."""


class VideoError(VidtagError):
    """One file cannot be read as a video. In a batch this becomes an error row."""
