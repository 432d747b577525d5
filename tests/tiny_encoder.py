"""Tiny random weights for every encoder, so that the default features run in milliseconds and offline.

In a test or fixture, call `tiny_encoder.use(monkeypatch)`; subprocesses inherit it through the environment.
The vectors have their real sizes and similar pictures get similar ones, but texts mean nothing.
"""

import atexit
import json
import shutil
import string
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

HIDDEN = 64
VOCABULARY = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase, *string.digits]


def use(monkeypatch):
    """Put the tiny encoders in force until the test ends."""
    for variable, value in environment().items():
        monkeypatch.setenv(variable, value)


@cache
def environment():
    """Return the variables that select the tiny encoders, which are written once in each process."""
    folder = Path(tempfile.mkdtemp(prefix="tiny-encoder-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    write_siglip(folder / "weights" / "siglip")
    write_siglip2(folder / "weights" / "siglip2")
    write_whisper(folder / "weights" / "whisper")
    write_dinov2(folder / "weights" / "dinov2")
    return {"VIDTAG_WEIGHTS": str(folder / "weights"), "VIDTAG_ENCODERS": str(folder / "converted")}


def _siglip_tensors(tokens, seed, width=768):
    shapes = {
        "vision_model.embeddings.position_embedding.weight": (16, width),
        "vision_model.head.probe": (1, 1, width),
        "vision_model.head.attention.in_proj_weight": (3 * width, width),
        "vision_model.head.attention.in_proj_bias": (3 * width,),
        "text_model.embeddings.token_embedding.weight": (tokens, width),
        "text_model.embeddings.position_embedding.weight": (64, width),
    }
    modules = {
        "vision_model.embeddings.patch_embedding": (width, 3, 8, 8),
        "vision_model.post_layernorm": (width,),
        "vision_model.head.attention.out_proj": (width, width),
        "vision_model.head.layernorm": (width,),
        "text_model.final_layer_norm": (width,),
        "text_model.head": (width, width),
    } | _mlp("vision_model.head", width)
    for layer in ("vision_model.encoder.layers.0", "text_model.encoder.layers.0"):
        modules |= {f"{layer}.self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")}
        modules |= {f"{layer}.layer_norm{index}": (width,) for index in (1, 2)} | _mlp(layer, width)
    logit = {"logit_scale": np.log([100], dtype=np.float32), "logit_bias": np.array([-10], np.float32)}
    return _random(shapes, modules, seed) | logit


def write_siglip(folder, seed=0):
    """Write a one-layer SigLIP that sees 32 x 32 pixels and reads letter by letter."""
    _save(_siglip_tensors(len(VOCABULARY), seed), folder)
    pieces = [[piece, -1.0] for piece in VOCABULARY]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
        "model": {"type": "Unigram", "unk_id": 2, "vocab": pieces, "byte_fallback": False},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def write_siglip2(folder, seed=0, width=768):
    """Write a one-layer SigLIP 2 that joins a few letters into words, and reads other scripts as bytes."""
    special = ["<pad>", "<eos>", "<unk>"]
    merges = [["a", "t"], ["c", "at"], ["▁", "c"], ["▁", "cat"], ["d", "o"], ["do", "g"], ["▁", "a"]]
    pieces = [*special, *VOCABULARY[3:], *(f"<0x{byte:02X}>" for byte in range(256)), *map("".join, merges)]
    _save(_siglip_tensors(len(pieces), seed + 1000, width), folder)
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": number, "content": piece} | flags for number, piece in enumerate(special)],
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "model": {"type": "BPE", "unk_token": "<unk>", "byte_fallback": True}
        | {"vocab": vocabulary, "merges": merges},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def write_dinov2(folder, seed=0):
    """Write a one-layer DINOv2."""
    width, layer = 384, "encoder.layer.0"
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, 17, width),
    } | {f"{layer}.layer_scale{index}.lambda1": (width,) for index in (1, 2)}
    modules = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
    for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
        modules[f"{layer}.attention.{part}"] = (width, width)
    modules |= {f"{layer}.norm{index}": (width,) for index in (1, 2)} | _mlp(layer, width)
    _save(_random(shapes, modules, seed), folder)
    return folder


def write_whisper(folder, seed=0):
    """Write the first two layers of Whisper's encoder."""
    width, stem = 384, "model.encoder"
    shapes = {f"{stem}.embed_positions.weight": (250, width)}
    modules = {f"{stem}.conv1": (width, 80, 3), f"{stem}.conv2": (width, width, 3)}
    for layer in (f"{stem}.layers.0", f"{stem}.layers.1"):
        shapes[f"{layer}.self_attn.k_proj.weight"] = (width, width)
        modules |= {f"{layer}.self_attn.{part}_proj": (width, width) for part in ("q", "v", "out")}
        modules |= {f"{layer}.{part}_layer_norm": (width,) for part in ("self_attn", "final")}
        modules |= {f"{layer}.fc1": (HIDDEN, width), f"{layer}.fc2": (width, HIDDEN)}
    _save(_random(shapes, modules, seed), folder)
    return folder


def _mlp(stem, width):
    return {f"{stem}.mlp.fc1": (HIDDEN, width), f"{stem}.mlp.fc2": (width, HIDDEN)}


def _random(shapes, modules, seed):
    rng = np.random.default_rng(seed)
    for name, shape in modules.items():
        shapes = shapes | {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    tensors = {}
    for name, shape in shapes.items():
        noise = rng.random(shape, np.float32) * 2 - 1
        if name.endswith("bias") or "position" in name:
            tensors[name] = noise / 200
        elif len(shape) == 1:
            tensors[name] = 1 + noise / 5
        else:
            tensors[name] = noise * (3 * shape[0] / noise.size) ** 0.5
    return tensors


def _save(tensors, folder):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
