import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidtag.errors import VidtagError
from vidtag.scoring import storage


@dataclass
class Box:
    content: object


keys = st.sampled_from(["array", "class", "items", "0", "0.0", "content"])
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.integers(0, 9).map(lambda n: np.array([n])),
    lambda inner: st.lists(inner, max_size=3).map(tuple) | st.dictionaries(keys, inner) | inner.map(Box),
)


@given(values)
def test_what_is_flattened_is_restored(value):
    description, arrays = storage.flatten(value, [Box])
    assert storage.restore(json.loads(json.dumps(description)), arrays, [Box]) == value


def test_a_class_that_could_not_be_restored_is_not_stored():
    with pytest.raises(TypeError, match="Box"):
        storage.flatten((1, Box(2)), [])


@pytest.mark.parametrize(
    "description",
    [
        {"class": "Popen", "fields": {}},
        {"class": "Box", "fields": {}},
        {"array": "missing"},
        {"items": 3},
        {},
    ],
)
def test_nothing_but_the_given_classes_is_built(description):
    with pytest.raises(VidtagError, match="damaged"):
        storage.restore(description, {}, [Box])


def test_scoring_needs_neither_scikit_learn_nor_scipy():
    code = "import sys, vidtag.format1; print(*{'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
