import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heldout import InputError
from heldout.design.names import derive_identities, family_names
from heldout.plugin import read_table, registry
from heldout.tables.hashing import row_hashes, text_hashes

SUFFIXES = registry().all("augmentation")


def derived(names, template):
    table = derive_identities(read_table({"id": names}), "id", template, SUFFIXES)
    return {name: table.text(name).to_arrow().to_pylist() for name in table.names[1:]}


@given(
    st.lists(st.text("cf1é", min_size=1, max_size=3), min_size=3, max_size=3),
    st.lists(st.sampled_from(["_", "c", "_f", "--", "cf"]), min_size=2, max_size=2),
)
def test_fields_match_a_regular_expression(tokens, separators):
    first, second = separators
    name = f"r{tokens[0]}{first}{tokens[1]}{second}{tokens[2]}"
    groups = re.fullmatch(f"(((r[^_-]+){first}[^_-]+){second}[^_-]+)", name).groups()
    found = derived([f"in/{name}!.png"], f"r{{a}}{first}{{b}}{second}{{c}}!")
    assert [found[field][0] for field in "cba"] == list(groups)


def test_folders_can_be_fields():
    assert derived(["C:\\data\\p1\\A01_3.tif"], "{plate}/{well}_{field}")["well"] == ["p1/A01"]


@pytest.mark.parametrize(
    ("names", "families"),
    [
        (["d/a.png", "b_aug3.png"], ["a", "b"]),
        (["a.tif", "b.ome.tif"], ["a", "b"]),
        (["a.png", "b.nii.gz", "1.5"], ["a", "b", "1.5"]),
    ],
)
def test_family_names(names, families):
    assert family_names(pa.array(names), SUFFIXES).to_pylist() == families


@pytest.mark.parametrize("template", ["plate", "{a}{b}", "{a}_{a}", "{id}_{b}", "{a}_{b}_{c}"])
def test_bad_templates(template):
    with pytest.raises(InputError):
        derived(["x_y"], template)


def test_hashes_tell_near_things_apart_and_never_change():
    texts = pa.array([f"p{plate}_{cell}" for plate in range(100) for cell in range(100)])
    assert len(set(text_hashes(texts))) == 10_000
    assert len(set(row_hashes(np.indices((10,) * 4).reshape(4, -1).T))) == 10_000
    first_of_splitmix64 = 0xE220A8397B1DCDAF
    assert text_hashes(pa.array(["a"]))[0] == ord("a") * first_of_splitmix64 % 2**64
