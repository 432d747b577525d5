"""Read a safetensors file one tensor at a time."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from vidtag.features.encoders.linear import Affine


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        with safe_open(path, "numpy") as file:
            self.names = file.keys()
        self.unread = set(self.names)

    def __getitem__(self, name: str) -> np.ndarray:
        self.unread.discard(name)
        with safe_open(self.path, "numpy") as file:  # left open, it would keep all that was read in memory
            tensor = file.get_tensor(name).astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} is not finite")
        return tensor

    def affine(self, module: str) -> Affine:
        return Affine(self[f"{module}.weight"], self[f"{module}.bias"])

    def numbered(self, stem: str) -> list[str]:
        """Return the modules `stem.0`, `stem.1`, ..."""
        numbers = {name.removeprefix(stem).split(".")[1] for name in self.names if name.startswith(stem)}
        return [f"{stem}.{number}" for number in range(len(numbers))]
