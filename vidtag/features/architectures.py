"""SigLIP's two halves and DINOv2 as ONNX graphs, built from the published tensors."""

import json
import math
import shutil
from pathlib import Path

import cv2
import numpy as np
from safetensors import safe_open

from vidtag.features.graph import Graph

HEAD = 64
Affine = tuple[np.ndarray, np.ndarray]


class Tensors:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __getitem__(self, name: str) -> np.ndarray:
        with safe_open(self.path, "numpy") as file:
            return file.get_tensor(name).astype(np.float32, copy=False)

    def pair(self, name: str) -> Affine:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def layers(self, stem: str) -> list[str]:
        with safe_open(self.path, "numpy") as file:
            names = file.keys()
        count = len({name.removeprefix(stem).split(".")[1] for name in names if name.startswith(stem)})
        return [f"{stem}.{index}" for index in range(count)]


def convert(name: str, files: list[Path], folder: Path, quantise: bool = True) -> None:
    tensors = Tensors(files[0])
    if name == "dinov2":
        _dinov2(Graph(folder / "image.onnx", quantise), tensors)
        return
    _siglip_image(Graph(folder / "image.onnx", quantise), tensors)
    _siglip_text(Graph(folder / "text.onnx", quantise), tensors)
    shutil.copyfile(files[1], folder / "tokenizer.json")
    logit = [math.exp(tensors["logit_scale"].item()), tensors["logit_bias"].item()]
    (folder / "logit.json").write_text(json.dumps(logit))


def _norm(g: Graph, x: str, norm: Affine) -> str:
    return g.op("LayerNormalization", x, *norm, epsilon=1e-6)


def _layer(g: Graph, x: str, parts: list[Affine], gelu: str) -> str:
    norm1, query, key, value, out, norm2, up, down = parts
    normed = _norm(g, x, norm1)
    qkv = [g.linear(normed, *part) for part in (query, key, value)]
    x = g.op("Add", x, g.linear(g.op("MultiHeadAttention", *qkv, num_heads=len(out[1]) // HEAD), *out))
    return g.op("Add", x, g.linear(g.op(gelu, g.linear(_norm(g, x, norm2), *up)), *down))


def _siglip_layers(g: Graph, x: str, t: Tensors, half: str) -> str:
    attention = [f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")]
    parts = ["layer_norm1", *attention, "layer_norm2", "mlp.fc1", "mlp.fc2"]
    for layer in t.layers(f"{half}.encoder.layers"):
        x = _layer(g, x, [t.pair(f"{layer}.{part}") for part in parts], "FastGelu")
    return x


def _patches(
    g: Graph, projection: Affine, positions: np.ndarray, mean: list[float], spread: list[float]
) -> tuple[str, int]:
    weight, bias = projection
    grid, patch = math.isqrt(len(positions)), weight.shape[-1]
    weight = weight.transpose(0, 2, 3, 1) / np.array(spread, np.float32)
    bias = bias - (weight * np.array(mean, np.float32)).sum(axis=(1, 2, 3))
    x = g.op("Transpose", g.op("Reshape", "picture", [grid, patch, grid, patch * 3]), perm=[0, 2, 1, 3])
    x = g.op("Cast", g.op("Reshape", x, [1, grid * grid, -1]), to=1)
    return g.op(
        "Add", g.op("MatMul", x, weight.reshape(len(bias), -1).T / 255), positions + bias
    ), grid * patch


def _siglip_image(g: Graph, t: Tensors) -> None:
    stem = "vision_model"
    x, side = _patches(
        g,
        t.pair(f"{stem}.embeddings.patch_embedding"),
        t[f"{stem}.embeddings.position_embedding.weight"],
        [0.5] * 3,
        [0.5] * 3,
    )
    x = _norm(g, _siglip_layers(g, x, t, stem), t.pair(f"{stem}.post_layernorm"))
    probe = t[f"{stem}.head.probe"].ravel()
    wq, wk, wv = t[f"{stem}.head.attention.in_proj_weight"].reshape(3, -1, HEAD, len(probe))
    bq, _, bv = t[f"{stem}.head.attention.in_proj_bias"].reshape(3, -1, 1, HEAD)
    queries = (((wq @ probe)[:, None] + bq) @ wk)[:, 0] / math.sqrt(HEAD)
    shares = g.op("Softmax", g.op("Transpose", g.op("MatMul", x, queries.T), perm=[2, 0, 1]))
    x = g.op("Add", g.op("MatMul", g.op("MatMul", shares, x), wv.transpose(0, 2, 1)), bv)
    x = g.linear(g.op("Reshape", x, [1, -1]), *t.pair(f"{stem}.head.attention.out_proj"))
    hidden = g.linear(_norm(g, x, t.pair(f"{stem}.head.layernorm")), *t.pair(f"{stem}.head.mlp.fc1"))
    x = g.op("Add", x, g.linear(g.op("FastGelu", hidden), *t.pair(f"{stem}.head.mlp.fc2")))
    g.save("picture", np.uint8, [side, side, 3], g.op("LpNormalization", x))


def _siglip_text(g: Graph, t: Tensors) -> None:
    stem = "text_model"
    words = t[f"{stem}.embeddings.token_embedding.weight"].astype(np.float16)
    x = g.op("Cast", g.op("Gather", words, "ids"), to=1)
    x = g.op("Add", x, t[f"{stem}.embeddings.position_embedding.weight"][None])
    x = g.op("Gather", _siglip_layers(g, x, t, stem), [-1], axis=1)
    x = g.linear(_norm(g, x, t.pair(f"{stem}.final_layer_norm")), *t.pair(f"{stem}.head"))
    g.save("ids", np.int64, [64], g.op("LpNormalization", x))


def _dinov2(g: Graph, t: Tensors) -> None:
    positions = t["embeddings.position_embeddings"][0]
    grid = math.isqrt(len(positions))
    planes = positions[1:].T.reshape(-1, grid, grid)
    resized = np.stack(
        [cv2.resize(p, (16, 16), interpolation=cv2.INTER_CUBIC).ravel() for p in planes], axis=1
    )
    x, side = _patches(
        g,
        t.pair("embeddings.patch_embeddings.projection"),
        resized,
        [0.485, 0.456, 0.406],
        [0.229, 0.224, 0.225],
    )
    x = g.op("Concat", t["embeddings.cls_token"] + positions[0], x, axis=1)
    attention = [f"attention.attention.{part}" for part in ("query", "key", "value")]
    names = ["norm1", *attention, "attention.output.dense", "norm2", "mlp.fc1", "mlp.fc2"]
    for layer in t.layers("encoder.layer"):
        parts = [t.pair(f"{layer}.{name}") for name in names]
        for index, scale in ((4, "layer_scale1"), (7, "layer_scale2")):
            gain = t[f"{layer}.{scale}.lambda1"]
            parts[index] = parts[index][0] * gain[:, None], parts[index][1] * gain
        x = _layer(g, x, parts, "Gelu")
    x = _norm(g, g.op("Gather", x, [0], axis=1), t.pair("layernorm"))
    g.save("picture", np.uint8, [side, side, 3], g.op("LpNormalization", x))
