"""Load converted graphs on ONNX Runtime."""

import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from vidtag.features.encoders import store

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_loading = threading.Lock()


def image_encoder(name: str) -> "InferenceSession":
    """Return the encoder of the weights in force, which stays loaded."""
    with _loading:
        return _image_encoder(name, store.folder(name))


@lru_cache(maxsize=4)
def _image_encoder(name: str, _weights: Path) -> "InferenceSession":
    return open_graph(store.sound_file(name, "image.onnx"))


def open_graph(path: Path) -> "InferenceSession":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports to Microsoft, from its import on
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller's program imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # sharing out whole pictures is more efficient
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The graphs are written fused already. Left alone, they load sooner and are the same in every version.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
