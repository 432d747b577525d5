"""Containers, decoding, pictures and audio: the only code that knows codecs."""
