"""The pretrained encoders, each pinned to one revision of its publisher's repository."""

from dataclasses import dataclass

TEXT_TOKENS = 64  # SigLIP reads texts of exactly this length


@dataclass(frozen=True)
class Published:
    title: str
    repository: str
    revision: str
    files: tuple[str, ...]  # the weights come first
    megabytes: int
    digest: str  # of the files; see `sources.digest`
    width: int
    marker: str  # a tensor that only this kind of model has, with `width` as its last dimension


PUBLISHED = {
    "siglip": Published(
        title="SigLIP",
        repository="google/siglip-base-patch16-224",
        revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        files=("model.safetensors", "tokenizer.json"),
        megabytes=815,
        digest="55be10a0876fc9f9",
        width=768,
        marker="vision_model.head.probe",
    ),
    "dinov2": Published(
        title="DINOv2",
        repository="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        files=("model.safetensors",),
        megabytes=88,
        digest="4a6b7c7cdf7e45fa",
        width=384,
        marker="embeddings.mask_token",
    ),
}
