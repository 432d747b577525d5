"""The registry of pretrained encoders, each pinned to one revision of its publisher's repository."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Words:
    """How an encoder reads text."""

    tokenizer: str
    """The type of model in `tokenizer.json`. It tells apart encoders that have the same tensors."""
    prompts: tuple[str, ...]
    """Sentences to put a tag's name into."""
    scale: float
    bias: float
    """The encoder was trained so that `scale * cosine + bias` is the log odds that a text is a caption."""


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
    channels: int
    marker: str
    """A tensor that only this kind of model has, with `channels` as its last dimension."""
    unused: tuple[str, ...]
    """How the names of tensors begin that are not needed. Any other left over means another design."""
    words: Words | None = None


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
        channels=768,
        marker="vision_model.head.probe",
        unused=("logit_",),
        words=Words("Unigram", ("a frame from a video about {}", "a {} video"), scale=117.33, bias=-12.93),
    ),
    "siglip2": Published(
        title="SigLIP 2",
        repository="google/siglip2-base-patch16-224",
        revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        files=("model.safetensors", "tokenizer.json"),
        megabytes=1535,
        digest="362b9616062267fe",
        architecture="siglip2",
        version=2,
        channels=768,
        marker="vision_model.head.probe",
        unused=("logit_",),
        words=Words(
            "BPE",
            ("a frame from a video about {}", "a {} video", "a photo of {}.", "a video of {}."),
            scale=112.67,
            bias=-16.77,
        ),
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
        channels=384,
        marker="embeddings.mask_token",
        unused=("embeddings.mask_token",),
    ),
}
