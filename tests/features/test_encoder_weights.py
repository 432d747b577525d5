"""Finding, downloading, converting and keeping weights."""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import tiny_encoder
from safetensors.numpy import load_file, save_file

from vidtag import features
from vidtag.errors import VidtagError
from vidtag.features.encoders import architectures, sources
from vidtag.features.encoders.published import PUBLISHED

DINO = ["dinov2"]
PICTURE = np.arange(300, dtype=np.uint8).reshape(10, 10, 3)
START = """
import logging, sys, numpy
from vidtag import features
logging.basicConfig(level=logging.INFO)
features.encoders.sources.RETRY_SECONDS = 0.01, 0.01, 0.01
def describe():
    print(features.describe(numpy.arange(300, dtype="u1").reshape(10, 10, 3), ["dinov2"])[0])
"""


@pytest.fixture(autouse=True)
def fresh_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDTAG_ENCODERS", str(tmp_path / "converted é"))
    monkeypatch.setenv("VIDTAG_WEIGHTS", "")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def weights(tmp_path):
    return tiny_encoder.write_dinov2(tmp_path / "my [weights]")


@pytest.fixture
def refusals():
    """For HEAD and for GET, the statuses that the hub answers with before it serves."""
    return {"HEAD": [], "GET": []}


@pytest.fixture
def hub(tmp_path, weights, refusals, monkeypatch):
    """A server that stands in for Hugging Face, and the code that pins the weights which it serves."""
    encoder = PUBLISHED["dinov2"]
    served = tmp_path / "served" / encoder.repository / "resolve" / encoder.revision
    shutil.copytree(weights, served)

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            if refusals[self.command]:
                return self.send_error(refusals[self.command].pop())
            return super().send_head()

        def end_headers(self):
            self.send_header("X-Repo-Commit", encoder.revision)
            self.send_header("ETag", '"tiny"')
            super().end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        digest = sources.digest([weights / "model.safetensors"])
        yield f"vars(features.encoders.PUBLISHED['dinov2'])['digest'] = '{digest}'\n"
        server.shutdown()


def start(code):
    command = [sys.executable, "-c", START + code]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def python(code):
    return start(code).communicate()


def forget(monkeypatch):
    """Become a later run, which names no weights."""
    monkeypatch.setenv("VIDTAG_WEIGHTS", "")
    features._chosen.cache_clear()
    features.encoders._session.cache_clear()


def converted_folder():
    return features.choose("dinov2").encoders["dinov2"].folder


def test_the_size_is_given_before_a_download_which_happens_once(hub, tmp_path):
    first, messages = python(hub + "describe()")
    assert messages.index("Downloading DINOv2 (88 MB)") < messages.index("HTTP Request")
    shutil.rmtree(tmp_path / "hub")
    heavy = "{'huggingface_hub', 'onnx', 'safetensors', 'tokenizers', 'filelock'}"
    later = python(hub + f"features.prepare(['dinov2']); describe(); print({heavy} & set(sys.modules))")
    assert later == (first + "set()\n", "")


def test_a_timeout_of_years_does_not_break_the_download(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**9))
    output, messages = python(hub + "describe()")
    assert output, messages


def test_a_download_that_differs_from_the_pinned_one_is_refused(hub):
    assert "The download is damaged" in python("describe()")[1]


def test_offline_the_error_names_both_ways_out():
    error = python("features.prepare(['moments', 'siglip'])")[1].splitlines()[-1]
    for part in (
        "VidtagError",
        "HF_HUB_OFFLINE",
        "--features classic",
        "--weights",
        PUBLISHED["siglip"].revision,
    ):
        assert part in error


def test_a_dead_connection_is_not_tried_over_and_over(hub, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        messages = python("describe()")[1]
    assert "127.0.0.1 could not be reached (ConnectError" in messages
    assert "Retrying" not in messages
    assert "Trying again" not in messages


def test_a_busy_hub_is_asked_again(hub, refusals):
    refusals.update(HEAD=[429, 503], GET=[503])
    vector, messages = python(hub + "describe()")
    assert vector, messages
    assert refusals == {"HEAD": [], "GET": []}


@pytest.mark.parametrize(("status", "requests"), [(503, 4), (403, 1)])
def test_a_lasting_refusal_is_quoted(hub, refusals, status, requests):
    refusals["HEAD"] += [status] * 10
    assert f"127.0.0.1 was HTTP {status}" in python(hub + "describe()")[1].splitlines()[-1]
    assert len(refusals["HEAD"]) == 10 - requests


def test_a_dead_proxy_is_blamed_and_its_password_is_not_shown(hub, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(variable)
        monkeypatch.setenv("http_proxy", f"http://ann:sesame@127.0.0.1:{closed.getsockname()[1]}")
        error = python(hub + "describe()")[1].splitlines()[-1]
    assert "through the proxy that HTTP_PROXY names" in error
    assert "sesame" not in error


def test_a_runtime_that_does_not_load_names_what_windows_lacks(weights, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(VidtagError, match=r"Visual C\+\+"):
        features.choose("dinov2", weights).describe(PICTURE)


def test_classic_needs_no_weights_and_no_runtime(tmp_path):
    code = """
names = features.parse("classic")
features.prepare(names), features.load(names), features.fingerprint(names)
print(len(features.describe(numpy.zeros((9, 9, 3), "u1"), names)), "onnxruntime" in sys.modules)
"""
    assert python(code) == ("1408 False\n", "")
    assert not list(tmp_path.iterdir())


def test_the_runtime_keeps_no_telemetry(weights, tmp_path, monkeypatch):
    features.prepare(DINO, weights)
    (home := tmp_path / "home").mkdir()
    for variable in ("ORT_DISABLE_TELEMETRY", "CI", "GITHUB_ACTIONS"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(home))
    # The runtime is not let in unless it has been told to stay silent.
    guard = """
import os
def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(check)
"""
    assert python(guard + "describe()")[1] == ""
    assert not list(home.iterdir())


def test_workers_and_later_runs_find_the_named_weights(weights, monkeypatch, caplog):
    features.prepare(DINO, weights)
    vector, fingerprint = features.describe(PICTURE, DINO), features.fingerprint(DINO)
    assert python("describe()") == (f"{vector[0]!s}\n", "")
    forget(monkeypatch)
    shutil.rmtree(weights)
    np.testing.assert_array_equal(features.describe(PICTURE, DINO), vector)
    assert features.fingerprint(DINO) == fingerprint
    assert "--weights named earlier" in caplog.text


def test_the_fingerprint_follows_the_content_and_not_the_place(weights, tmp_path):
    def seen(folder):
        features.prepare(DINO, folder)
        return features.fingerprint(DINO), features.describe(PICTURE, DINO)[0]

    published, first = features.fingerprint(DINO), seen(weights)
    assert seen(shutil.copytree(weights, tmp_path / "copy")) == first
    changed = seen(tiny_encoder.write_dinov2(weights, seed=1))
    assert len({published, *first, *changed}) == 5


def test_the_published_weights_are_the_default_even_from_a_folder(weights, tmp_path, monkeypatch, caplog):
    digest = sources.digest([weights / "model.safetensors"])
    monkeypatch.setitem(PUBLISHED, "dinov2", replace(PUBLISHED["dinov2"], digest=digest))
    published = features.fingerprint(DINO)
    features.prepare(DINO, weights)
    features.prepare(DINO, tiny_encoder.write_dinov2(tmp_path / "other", seed=1))
    assert features.fingerprint(DINO) != published
    forget(monkeypatch)
    features.prepare(DINO)
    assert features.fingerprint(DINO) == published
    assert not caplog.text


@pytest.mark.parametrize("inside", ["small", "snapshots/abc", "models--facebook--dinov2-small/snapshots/abc"])
def test_weights_are_found_below_the_folder(weights, tmp_path, inside):
    shutil.copytree(weights, tmp_path / "all" / inside)
    expected = tmp_path / "all" / inside / "model.safetensors"
    assert sources.in_folder(PUBLISHED["dinov2"], tmp_path / "all") == [expected]


def test_two_models_in_one_folder_are_not_chosen_between(weights, tmp_path):
    shutil.copytree(weights, tmp_path / "copy")
    with pytest.raises(VidtagError, match="several DINOv2"):
        features.prepare(DINO, tmp_path)


def edit(path, **changes):
    save_file({name: value for name, value in (load_file(path) | changes).items() if value is not None}, path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.unlink(),
        lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
        lambda path: os.truncate(path, 100_000),
        lambda path: edit(path, **{"layernorm.bias": None}),
        lambda path: edit(path, **{"embeddings.register_tokens": np.zeros((1, 4, 384), np.float32)}),
        lambda path: edit(path, **{"embeddings.mask_token": np.zeros((1, 768), np.float32)}),
        lambda path: edit(path, **{"layernorm.bias": np.full(384, np.nan, np.float32)}),
    ],
)
def test_an_unusable_folder_is_named_and_does_not_stay_in_force(weights, spoil):
    before = features.fingerprint(DINO)
    spoil(weights / "model.safetensors")
    with pytest.raises(VidtagError, match="--features classic") as caught:
        features.prepare(DINO, weights)
    assert str(weights) in str(caught.value)
    assert features.fingerprint(DINO) == before


@pytest.mark.parametrize(
    "tokenizer", [None, "<html>", '{"model": {"type": "BPE", "vocab": {}, "merges": []}}']
)
def test_siglip_needs_its_own_tokenizer(tmp_path, tokenizer):
    path = tiny_encoder.write_siglip(tmp_path / "siglip") / "tokenizer.json"
    path.write_text(tokenizer) if tokenizer else path.unlink()
    with pytest.raises(VidtagError, match=r"tokenizer\.json"):
        features.prepare(["siglip"], path.parent)


def test_a_tokenizer_that_another_version_of_its_library_wrote_is_made_again(tmp_path):
    encoder = features.choose("siglip", tiny_encoder.write_siglip(tmp_path / "siglip")).words
    expected, tokenizer = encoder.embed_texts(["fox"]), encoder.folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"1.0"', '"9.0"'))
    checksums = {path.name: sources.digest([path]) for path in encoder.folder.glob("[it]*")}
    (encoder.folder / "checksums.json").write_text(json.dumps(checksums))
    np.testing.assert_array_equal(encoder.embed_texts(["FOX"]), expected)


def test_processes_that_start_together_convert_once(weights, monkeypatch):
    monkeypatch.setenv("VIDTAG_WEIGHTS", str(weights))
    code = """
from vidtag.features.encoders import architectures
convert = architectures.convert
architectures.convert = lambda *arguments: (print("converting", file=sys.stderr), convert(*arguments))
describe()
"""
    outputs, messages = zip(*[p.communicate() for p in [start(code) for _ in range(3)]], strict=True)
    assert set(outputs) == {f"{features.describe(PICTURE, DINO)[0]!s}\n"}
    assert "".join(messages).count("converting") == 1


def test_a_killed_conversion_is_done_again(weights, tmp_path, monkeypatch):
    monkeypatch.setenv("VIDTAG_WEIGHTS", str(weights))
    python("import os, onnx; onnx.helper.make_model = lambda *_, **__: os._exit(9); describe()")
    assert [path.name for path in tmp_path.glob("converted*/dinov2*/*")] == ["image.data"]
    assert np.linalg.norm(features.describe(PICTURE, DINO)) == pytest.approx(1)


@pytest.mark.parametrize("file", ["image.data", "image.onnx", "checksums.json"])
@pytest.mark.parametrize("spoil", [lambda content: content[:-9], lambda content: content[:-9] + b"123456789"])
def test_a_damaged_file_is_made_again(weights, caplog, file, spoil):
    features.prepare(DINO, weights)
    path = converted_folder() / file
    sound = path.read_bytes()
    path.write_bytes(spoil(sound))
    features.load(DINO)
    assert path.read_bytes() == sound
    assert [record.levelno for record in caplog.records if "damaged" in record.message] == [logging.WARNING]


def test_damaged_weights_of_ones_own_are_not_replaced_by_the_published(weights, monkeypatch):
    features.prepare(DINO, weights)
    (converted_folder() / "image.data").unlink()
    forget(monkeypatch)
    with pytest.raises(VidtagError, match="Name its folder with --weights"):
        features.load(DINO)


def test_a_full_disk_names_the_variable(weights, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(architectures, "convert", full)
    with pytest.raises(VidtagError, match=r"No space left.*VIDTAG_ENCODERS"):
        features.prepare(DINO, weights)
