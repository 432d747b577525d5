"""The features interface and the arithmetic of the graphs, on tiny random weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_encoder
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.numpy import load_file

from vidtag import features
from vidtag.errors import VidtagError
from vidtag.features.encoders import architectures, converted, texts
from vidtag.features.encoders.graph import Graph
from vidtag.features.encoders.linear import Affine, Int8, quantise
from vidtag.features.encoders.published import PUBLISHED
from vidtag.features.encoders.transformer import Patches

ALL = ("moments", "histogram", "tamura", "siglip", "siglip2", "dinov2")


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    tiny_encoder.use(monkeypatch)


def noise(height=90, width=120, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def tokenize(text):
    return texts.unigram_ids([text], features.choose("siglip").words.folder)[0]


def run(graph, output, x):
    graph.save(output, x=(x.dtype.type, list(x.shape)))
    return converted.open_graph(graph.path).run(None, {"x": x})[0]


@given(st.lists(st.sampled_from(ALL), min_size=1))
def test_parse_gives_each_feature_once_in_a_fixed_order(names):
    assert features.parse("+".join(names)) == tuple(name for name in ALL if name in names)


def test_classic_is_three_features():
    assert features.parse(" SigLIP + classic") == ALL[:4]


@pytest.mark.parametrize("spec", ["clip", "", "classic+", "classic,siglip"])
def test_an_unknown_feature_is_quoted_beside_the_known_ones(spec):
    with pytest.raises(VidtagError, match="dinov2") as caught:
        features.parse(spec)
    assert repr(spec) in str(caught.value)


@given(st.integers(1, 400), st.integers(1, 400))
def test_a_picture_of_any_size_fills_the_blocks(height, width):
    vector, blocks = features.describe(noise(height, width), ALL), features.blocks(ALL)
    assert vector.dtype == np.float32
    assert vector.shape == (blocks["dinov2"].stop,) == (3328,)
    for encoder in ALL[3:]:
        assert np.linalg.norm(vector[blocks[encoder]]) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("name", ALL)
def test_a_block_is_the_same_alone_and_from_a_view(name):
    view = noise()[::-1, ::2, ::-1]
    joined = features.describe(view.copy(), ALL)
    np.testing.assert_array_equal(features.describe(view, [name]), joined[features.blocks(ALL)[name]])


def test_threads_do_not_change_the_result():
    pictures = [noise(seed=seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda picture: features.describe(picture, ALL), pictures))
    np.testing.assert_array_equal(together, [features.describe(picture, ALL) for picture in pictures])


def test_the_graphs_compute_what_the_plain_model_does(tmp_path):
    """Against SigLIP written out in NumPy, with nothing rotated, folded or rounded."""
    weights = tiny_encoder.write_siglip(tmp_path / "weights")
    t = load_file(weights / "model.safetensors")

    def linear(x, module):
        return x @ t[f"{module}.weight"].reshape(-1, x.shape[-1]).T + t[f"{module}.bias"]

    def norm(x, module):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * t[f"{module}.weight"] + t[f"{module}.bias"]

    def attention(*parts):
        q, k, v = (part.reshape(-1, 12, 64).swapaxes(0, 1) for part in parts)
        shares = np.exp(q @ k.mT / 8)
        return (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(-1, 768)

    def mlp(x, module, norm_name):
        h = linear(norm(x, f"{module}.{norm_name}"), f"{module}.mlp.fc1")
        return x + linear(h / 2 * (1 + np.tanh(0.7978846 * (h + 0.044715 * h**3))), f"{module}.mlp.fc2")

    def encode(x, half):
        x, layer = x + t[f"{half}.embeddings.position_embedding.weight"], f"{half}.encoder.layers.0"
        parts = (linear(norm(x, f"{layer}.layer_norm1"), f"{layer}.self_attn.{p}_proj") for p in "qkv")
        return mlp(x + linear(attention(*parts), f"{layer}.self_attn.out_proj"), layer, "layer_norm2")

    picture, ids, head = noise(32, 32), tokenize("a red fox"), "vision_model.head"
    x = (picture / 127.5 - 1).reshape(4, 8, 4, 8, 3).transpose(0, 2, 4, 1, 3).reshape(16, -1)
    x = encode(linear(x, "vision_model.embeddings.patch_embedding"), "vision_model")
    x = norm(x, "vision_model.post_layernorm")
    projections = (np.split(t[f"{head}.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    x = attention(*(y @ w.T + b for y, w, b in zip((t[f"{head}.probe"], x, x), *projections, strict=True)))
    image = mlp(linear(x, f"{head}.attention.out_proj"), head, "layernorm")[0]
    x = encode(t["text_model.embeddings.token_embedding.weight"][ids], "text_model")
    text = linear(norm(x[-1], "text_model.final_layer_norm"), "text_model.head")
    image, text = image / np.linalg.norm(image), text / np.linalg.norm(text)

    architectures.convert(PUBLISHED["siglip"], sorted(weights.iterdir()), tmp_path, exact=True)
    for part, feed, expected in ("image", {"picture": picture}, image), ("text", {"ids": ids}, text):
        result = converted.open_graph(tmp_path / f"{part}.onnx").run(None, feed)[0]
        np.testing.assert_allclose(result.ravel(), expected, atol=1e-4)
    assert features.describe(picture, ["siglip"]) @ image > 0.999
    assert features.embed_texts(["a red fox"])[0] @ text > 0.999


@given(arrays(np.float32, (3, 8), elements=st.floats(-100, 100, width=32)))
def test_int8_weights_are_close_and_cannot_saturate_sixteen_bits(weight):
    whole, steps = quantise(weight)
    assert (np.abs(whole * steps[:, None] - weight) <= 0.501 * steps[:, None]).all()
    pairs = whole.astype(int).reshape(-1, 2)
    assert np.abs(pairs @ [[255, 0, 255], [0, 255, 255]]).max() < 2**15


def test_one_huge_token_does_not_blur_the_others(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-0.17, 2, (1, 5, 64)).astype(np.float32)
    x[0, 2, 7] = 300
    layer = Affine(rng.standard_normal((16, 64), np.float32), np.ones(16, np.float32))
    graph = Graph(tmp_path / "graph.onnx")
    result, expected = run(graph, Int8(graph).after_gelu("x", layer), x), x @ layer.weight.T + layer.bias
    assert (np.linalg.norm(result - expected, axis=2) < 0.03 * np.linalg.norm(expected, axis=2)).all()


@given(count=st.integers(2, 40), share=st.floats(0, 0.5), seed=st.integers(0, 9))
def test_merging_keeps_the_sum_over_patches(tmp_path_factory, count, share, seed):
    x = np.random.default_rng(seed).standard_normal((1, count, 6), np.float32)
    graph = Graph(tmp_path_factory.mktemp("graph") / "graph.onnx")
    patches = Patches(graph, count)
    once = patches.merge("x", "x", share)
    twice = patches.merge(once, once, share) if patches.count > 1 else once
    total = run(graph, graph.op("MatMul", graph.op("Exp", patches.attention_bias(1)), twice), x)
    np.testing.assert_allclose(total.ravel(), x.sum(axis=(0, 1)), atol=1e-4)


def test_merging_joins_equal_tokens_and_leaves_the_rest(tmp_path):
    x = np.eye(8, dtype=np.float32)[None, [0, 1, 2, 3, 1, 4, 5, 2]]
    graph = Graph(tmp_path / "graph.onnx")
    merged = run(graph, Patches(graph, 8).merge("x", "x", 0.25), x)[0]
    np.testing.assert_array_equal(merged[np.argsort(merged.argmax(axis=1))], np.eye(6, 8))


@pytest.fixture(params=["siglip", "siglip2"])
def words(request):
    return features.choose(request.param).words


@given(some=st.lists(st.text(st.characters(), max_size=80), max_size=6))
def test_any_texts_give_unit_vectors(words, some):
    vectors = words.embed_texts(some)
    assert vectors.shape == (len(some), 768)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_text_does_not_depend_on_its_neighbours_or_case(words):
    among = words.embed_texts(["z" * 60, "a", "Heron", "cat", "b", "HERON ", "Heron"])
    (alone,) = words.embed_texts(["heron"])
    np.testing.assert_array_equal(among[[2, 5, 6]], [alone] * 3)
    assert not np.array_equal(among[3], alone)


def test_a_long_text_is_cut_and_still_ends(words):
    np.testing.assert_array_equal(*words.embed_texts(["xyz " * 40, "xyz " * 1_000_000]))
    tokenizer = texts.bpe_ids if words.name == "siglip2" else texts.unigram_ids
    (ids,) = tokenizer(["xyz " * 40], words.folder)
    assert ids[-1] == texts.END != ids[-2]


def test_remembered_texts_need_no_encoder(words, monkeypatch):
    first = words.embed_texts(["otter", "stoat"])
    monkeypatch.delattr(features.Encoder, "session")
    np.testing.assert_array_equal(words.embed_texts(["stoat", "otter"]), first[::-1])


def test_a_scripts_texts_are_siglips_unless_it_names_another_encoder():
    vectors = [features.choose(name).words.embed_texts(["otter"]) for name in ("siglip", "siglip2")]
    np.testing.assert_array_equal(features.embed_texts(["otter"]), vectors[0])
    np.testing.assert_array_equal(features.embed_texts(["otter"], encoder="siglip2"), vectors[1])
    assert not np.array_equal(*vectors)


@given(st.lists(st.text("cat dog\té猫<eos>", max_size=12), min_size=1, max_size=3))
def test_a_tokenizer_of_the_needed_pieces_gives_the_ids_of_the_whole(some):
    encoder = features.choose("siglip2").words
    whole = texts._load((encoder.weights / "siglip2" / "tokenizer.json").read_text())
    expected = [([*whole(text), texts.END] + [texts.PAD] * 64)[:64] for text in some]
    assert texts.bpe_ids(some, encoder.folder).tolist() == expected


def test_only_the_needed_word_vectors_are_read_and_a_damaged_one_is_made_again(tmp_path, monkeypatch, caplog):
    expected = features.choose("siglip2").words.embed_texts(["cat", "dog"])
    monkeypatch.setenv("VIDTAG_ENCODERS", str(tmp_path))
    encoder = features.choose("siglip2").words
    table, dog = encoder.folder / texts.WORD_VECTORS_FILE, texts.bpe_ids(["dog"], encoder.folder)[0, 0]
    content = bytearray(table.read_bytes())
    content[dog * texts._row_type(768).itemsize + 99] ^= 1
    table.write_bytes(content)
    np.testing.assert_array_equal(encoder.embed_texts(["CAT"]), expected[:1])
    assert "damaged" not in caplog.text
    np.testing.assert_array_equal(encoder.embed_texts(["DOG"]), expected[1:])
    assert "damaged" in caplog.text
