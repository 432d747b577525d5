"""Defaults that the command line shows without importing anything heavy."""

from pathlib import Path

FEATURES = "classic+siglip"
LEARNER = "relaxed-mil"
MODEL = Path("models/default.vidtag")
