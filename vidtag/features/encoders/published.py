"""The registry of pretrained encoders, each pinned to one revision of its publisher's repository."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Words:
    """How an encoder reads text."""

    tokenizer: str
    """The type of model in `tokenizer.json`. It tells apart encoders that have the same tensors."""
    prompts: tuple[str, ...]
    """Sentences to put a tag's name into."""
    scale: float
    """Log odds for each unit of match: the cosine to a text, less the direction that all texts share."""
    even_odds: float
    """The match at which a word is as likely to apply as not.

    These two were set by the log loss of untrained words on sports, YouTube and fixed-camera clips.
    """


@dataclass(frozen=True)
class Published:
    title: str
    repository: str
    revision: str
    files: tuple[str, ...]
    """The weights come first."""
    megabytes: int
    digest: str
    """Of the files; see `sources.digest`."""
    architecture: str
    """How `architectures.convert` builds it."""
    version: int
    """Raise it when the numbers that the converted encoder gives change."""
    width: int
    """Of its vectors."""
    channels: int
    """Of its layers."""
    marker: str
    """A tensor that only this kind of model has, with `channels` as its last dimension."""
    unused: tuple[str, ...]
    """How the names of tensors begin that are not needed. Any other left over means another design."""
    words: Words | None = None
    medium: Literal["image", "sound"] = "image"


_PROMPTS = ("a frame from a video about {}", "a {} video")

PUBLISHED = {
    "siglip": Published(
        title="SigLIP",
        repository="google/siglip-base-patch16-224",
        revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        files=("model.safetensors", "tokenizer.json"),
        megabytes=815,
        digest="55be10a0876fc9f9",
        architecture="siglip",
        version=3,
        width=768,
        channels=768,
        marker="vision_model.head.probe",
        unused=("logit_",),
        words=Words("Unigram", _PROMPTS, scale=16.5, even_odds=0.092),
    ),
    "siglip2-large": Published(
        title="SigLIP 2 large",
        repository="google/siglip2-large-patch16-256",
        revision="787800c8990e6f058423089178e718139608408c",
        files=("model.safetensors", "tokenizer.json"),
        megabytes=3561,
        digest="e2b43fd85ddae399",
        architecture="siglip2-large",
        version=1,
        width=1024,
        channels=1024,
        marker="vision_model.head.probe",
        unused=("logit_",),
        words=Words("BPE", _PROMPTS, scale=32.0, even_odds=0.075),
    ),
    "siglip2": Published(
        title="SigLIP 2",
        repository="google/siglip2-base-patch16-224",
        revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        files=("model.safetensors", "tokenizer.json"),
        megabytes=1535,
        digest="362b9616062267fe",
        architecture="siglip2",
        version=3,
        width=768,
        channels=768,
        marker="vision_model.head.probe",
        unused=("logit_",),
        words=Words("BPE", _PROMPTS, scale=32.0, even_odds=0.075),
    ),
    "dinov2": Published(
        title="DINOv2",
        repository="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        files=("model.safetensors",),
        megabytes=88,
        digest="4a6b7c7cdf7e45fa",
        architecture="dinov2",
        version=3,
        width=384,
        channels=384,
        marker="embeddings.mask_token",
        unused=("embeddings.mask_token",),
    ),
    "sound": Published(
        title="Whisper",
        repository="openai/whisper-tiny",
        revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        files=("model.safetensors",),
        megabytes=151,
        digest="d413d28f718d7c31",
        architecture="whisper",
        version=1,  # also of how features/sound.py uses it
        width=1536,
        channels=384,
        marker="model.encoder.embed_positions.weight",
        unused=("model.decoder.", "model.encoder.layer", "proj_out."),
        medium="sound",
    ),
}
