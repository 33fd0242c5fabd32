import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import DisjointSet

import heldout
from heldout import HeldoutError, InputError
from heldout.design.names import derive_identities
from heldout.design.units import link
from heldout.tables.read import read_table
from synthetic import assert_same_estimates, classifier_table, classify


def test_leading_zeros_are_kept_also_in_a_bundle(tmp_path):
    (path := tmp_path / "t.csv").write_text("u,y,p\n007,1,0.9\n07,0,0.2\n7,1,0.6\n")
    result = classify(path, probabilities="p", unit="u", by="u", report=False)
    loaded = heldout.load(heldout.save(result, tmp_path / "bundle"))
    assert (loaded.units, loaded.predictions["u"].tolist()) == (3, ["007", "07", "7"])
    assert loaded.slice("u", "07")["specificity"].value == 1


@given(st.lists(st.tuples(*[st.integers(0, 12)] * 3), min_size=1, max_size=25))
def test_units_link_transitively(rows):
    table = read_table(dict(zip("abc", zip(*rows, strict=True), strict=True)))
    codes = link([table.ids(key) for key in "abc"]).codes
    sets = DisjointSet(range(len(rows)))
    pairs = [(i, j) for i in range(len(rows)) for j in range(i)]
    for i, j in pairs:
        if any(np.equal(rows[i], rows[j])):
            sets.merge(i, j)
    assert [codes[i] == codes[j] for i, j in pairs] == [sets.connected(i, j) for i, j in pairs]
    assert set(codes) == set(range(sets.n_subsets))


def test_a_composite_key_is_not_a_link():
    table = {"y": [0, 1, 0, 1], "p": [0.1] * 4, "plate": list("1122"), "well": list("ABAB")}
    assert classify(table, probabilities="p", unit="plate+well").units == 4
    assert classify(table, probabilities="p", unit=["plate", "well"]).units == 1


def test_a_reference_is_joined_on_id():
    table = classifier_table()
    own, truth = table.drop(columns=["y", "unit"]), table[["id", "y", "unit", "site"]][::-1]
    joined = classify(own, id="id", reference=truth, unit="unit")
    assert_same_estimates(joined.metrics, classify(table, unit="unit").metrics)
    for reference, message in (
        (truth[1:], "1 unmatched ids.*'r00119'"),
        (truth.assign(id="same"), "duplicate ids: 'same'"),
        (truth.assign(site="east"), "column 'site', row 1: .* disagrees"),
    ):
        with pytest.raises(InputError, match=message):
            classify(own, id="id", reference=reference)
    with pytest.raises(InputError, match="unmatched ids"):
        classify(own[1:], id="id", reference=truth)


@pytest.mark.parametrize(
    "spelling",
    [
        ["2024-03-01", "2024-03-25"],
        ["2024/03/01", "2024/3/25"],
        ["01/03/2024", "25/03/2024"],
        ["3/1/2024", "3/25/2024"],
        ["01.03.2024", "25.03.2024"],
        ["1 March 2024", "Mar 25, 2024"],
        ["01-Mar-24", "25-MAR-2024"],
        ["2024-03-01T01:00:00+01:00", "2024-03-25 00:00"],
        ["2024-03-01", "25/03/2024"],
    ],
)
def test_usual_date_spellings(spelling):
    times = read_table({"day": spelling}).times("day")
    assert times.tolist() == np.array(["2024-03-01", "2024-03-25"], "datetime64[us]").tolist()


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        (["01/02/2024", "03/04/2024"], "order of day and month"),
        (["13/02/2024", "02/13/2024"], "order of day and month"),
        (["2024-01-01", "today"], "row 2: 'today' is neither"),
        (["2024-01-01", ""], "row 2: the time is missing"),
    ],
)
def test_unclear_dates_are_refused(spelling, message):
    with pytest.raises(InputError, match=message):
        read_table({"day": spelling}).times("day")


@pytest.mark.parametrize("option", [{"by": "id"}, {"truth": "id"}, {"fold": "id"}])
def test_an_id_given_as_a_category_is_refused_at_once(option):
    with pytest.raises(InputError, match="60,000 distinct values, and the limit"):
        classify(classifier_table(60_000), **option)


PIECES = [
    "y",
    "p",
    "0",
    "1",
    "0.5",
    "0,5",
    "NA",
    ",",
    ",",
    ";",
    "\t",
    "\n",
    "\n",
    "\r",
    '"',
    " ",
    "é",
    "{",
    "#",
]


@settings(max_examples=400)
@given(
    st.sampled_from(
        [b"", b"y,p\n", b"y,p\n1,0.5\n", b"y;p\n", b"\xff\xfe", b'{"y":1,"p":', b"PAR1"]
    ),
    st.one_of(
        st.binary(max_size=40),
        st.lists(st.sampled_from(PIECES), max_size=30).map(lambda x: "".join(x).encode()),
    ),
)
def test_any_file_ends_in_a_result_or_a_heldout_error(tmp_path_factory, start, rest):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_bytes(start + rest)
    with contextlib.suppress(HeldoutError):
        assert classify(path, probabilities="p").rows > 0


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(["{a}", "{b}", "{", "}", "_", "/", ".", "\\", "(", "é", ".png", "*"]),
        max_size=6,
    )
)
def test_any_template_ends_in_a_result_or_a_heldout_error(parts):
    with contextlib.suppress(HeldoutError):
        assert (
            len(
                derive_identities(read_table({"id": ["x/p_1.png"]}), "id", "".join(parts), []).names
            )
            > 1
        )
