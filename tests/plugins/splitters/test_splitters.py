import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold, TimeSeriesSplit

import heldout
from heldout import InputError


def cohort(rows=600, units=60, classes=3, seed=0):
    generator = np.random.default_rng(seed)
    unit = generator.choice(units, rows, p=generator.dirichlet(np.full(units, 3)))
    label = np.where(generator.random(rows) < 0.7, unit, generator.integers(0, 99, rows)) % classes
    return pd.DataFrame({"id": [f"r{row}" for row in range(rows)], "unit": unit, "y": label})


def sides(split):
    return [(list(train), list(test)) for train, test in split]


def imbalance(labels, pairs):
    shares = [np.bincount(labels[test], minlength=labels.max() + 1) for _, test in pairs]
    return (shares / np.bincount(labels)).std(axis=0).mean()


@given(
    st.lists(st.integers(1, 30), min_size=6, max_size=25),
    st.integers(2, 3),
    st.sampled_from(["grouped", "leave_one_unit_out"]),
)
def test_outer_and_inner_folds_partition_whole_units(sizes, folds, method):
    unit = np.repeat(np.arange(len(sizes)), sizes)
    asked = {"folds": folds} if method == "grouped" else {}
    try:
        split = heldout.split({"u": unit}, unit="u", method=method, inner_folds=2, **asked)
    except InputError:  # one large unit may be a whole training set
        assert max(sizes) >= sum(sizes) / 3
        return
    for folds, rows in [
        (split.folds, range(len(unit))),
        *((x.inner, x.train) for x in split.folds),
    ]:
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(rows)
        for train, test in folds:
            assert len(test) and sorted([*train, *test]) == list(rows)
            assert not {*unit[train]} & {*unit[test]}


@pytest.mark.parametrize("units", [15, 60, 600])
def test_as_well_balanced_as_scikit_learn(units):
    ours, theirs = [], []
    for seed in range(3):
        table = cohort(3000, units, seed=seed)
        labels = table.y.to_numpy()
        ours.append(imbalance(labels, heldout.split(table, unit="unit", stratify="y")))
        theirs.append(imbalance(labels, StratifiedGroupKFold().split(table, labels, table.unit)))
    assert np.mean(ours) <= np.mean(theirs)


def test_very_many_units_stay_balanced():
    table = cohort(60_000, 30_000)
    split = heldout.split(table, unit="unit", stratify="y")
    assert imbalance(table.y.to_numpy(), split) < 1e-4


def test_rows_without_units_are_dealt_by_class():
    labels = np.array([0] * 95 + [1] * 5)
    split = heldout.split({"y": labels}, stratify="y")
    assert [(len(test), labels[test].sum()) for _, test in split] == [(20, 1)] * 5


def test_numbers_are_stratified_by_bins():
    values = np.arange(100.0)
    split = heldout.split({"y": values}, stratify="y", stratify_bins=4)
    assert all(list(np.bincount(test // 25)) == [5] * 4 for _, test in split)


def test_seed_and_repeat_matter_and_row_order_does_not():
    table = cohort()

    def held_out(table, **options):
        split = heldout.split(table, id="id", stratify="y", **options)
        return [frozenset(table.id.iloc[test]) for _, test in split]

    for unit in ("unit", None):
        first = held_out(table, unit=unit)
        assert first == held_out(table.sample(frac=1, random_state=0), unit=unit)
        assert set(first) != set(held_out(table, unit=unit, seed=1))
        repeated = held_out(table, unit=unit, repeats=2)
        assert repeated[:5] == first and set(repeated[5:]) != set(first)


def test_infeasible_stratification_says_so():
    table = {"g": list("aabbcc"), "y": [1, 1, 0, 0, 0, 0]}
    with pytest.raises(InputError, match=r"Cannot stratify.*'1'.*lacks that class"):
        heldout.split(table, unit="g", stratify="y", folds=3)
    with pytest.raises(InputError, match="only 3"):
        heldout.split(table, unit="g", folds=4)


def test_inner_folds_are_checked_for_classes_too():
    table = {"g": range(12), "y": [1, 1] + [0] * 10}
    assert "Some test sets lack '1'" in heldout.split(table, stratify="y", folds=3).warnings[0]
    with pytest.raises(InputError, match="inner fold"):
        heldout.split(table, stratify="y", folds=3, inner_folds=2)


def test_leave_one_unit_out_matches_scikit_learn():
    table = cohort(100, 12)
    split = heldout.split(table, unit="unit", method="leave-one-unit-out")
    assert sides(split) == sides(LeaveOneGroupOut().split(table, groups=table.unit))
    assert [fold.name for fold in split.folds] == [str(x) for x in sorted(set(table.unit))]


def test_holdout_takes_its_share_of_every_class():
    table = cohort(3000, 200)
    split = heldout.split(table, unit="unit", stratify="y", test_size=0.3, repeats=2)
    for train, test in split:
        assert not {*table.unit[train]} & {*table.unit[test]}
        shares = np.bincount(table.y[test]) / np.bincount(table.y)
        np.testing.assert_allclose(shares, 0.3, atol=0.03)
    assert sides(split)[0] != sides(split)[1]


@pytest.mark.parametrize("share", [0.01, 0.99])
def test_holdout_leaves_no_side_empty(share):
    [(train, test)] = heldout.split({"u": [1, 1, 2]}, unit="u", test_size=share)
    assert len(train) and len(test)


def test_named_units_take_linked_rows_with_them():
    table = {"site": list("aabc"), "patient": [1, 2, 2, 3]}
    split = heldout.split(table, unit=["site", "patient"], hold_out="a")
    assert sides(split) == [([3], [0, 1, 2])]
    with pytest.raises(InputError, match="no value 'z'"):
        heldout.split(table, unit="site", hold_out="z")


def test_predefined_folds_and_roles_are_audited():
    table = {"u": [1, 1, 2, 3], "f": list("xxyy"), "s": ["train", "test", "val", "excluded"]}
    assert sides(heldout.split(table, unit="u", predefined="f")) == [
        ([2, 3], [0, 1]),
        ([0, 1], [2, 3]),
    ]
    assert sides(heldout.split(table, predefined="s")) == [([0, 2], [1])]
    with pytest.raises(heldout.LeakageError, match="'1'"):
        heldout.split(table, unit="u", predefined="s")


def test_temporal_purges_units_and_the_gap():
    table = {"subject": list("abcade"), "t": [1, 2, 3, 10, 11, 7]}
    split = heldout.split(table, unit="subject", time="t", cutoff=10, look_back=2, embargo=1)
    assert sides(split) == [([1, 2], [3, 4])]
    assert split.warnings == ("Rows in no training set and no test set: 2.",)


def test_rolling_origin_matches_scikit_learn():
    table = {"t": np.arange(24)}
    ours = heldout.split(table, time="t", folds=3, embargo=2, train_span=5)
    assert sides(ours) == sides(TimeSeriesSplit(3, gap=2, max_train_size=5).split(table["t"]))


@pytest.mark.parametrize("days", [[1, 1, 1, 2, 2, 3], [1] * 20 + [2, 3], [1, 2] + [3] * 20])
def test_cuts_fall_between_days(days):
    days = np.array(days)
    split = heldout.split({"day": days}, time="day", folds=2)
    assert [({*days[a]}, {*days[b]}) for a, b in split] == [({1}, {2}), ({1, 2}, {3})]


@pytest.mark.parametrize("embargo", [2, "2d", "48h", datetime.timedelta(days=2)])
@pytest.mark.parametrize("cutoff", ["2024-01-08", datetime.date(2024, 1, 8)])
def test_dates(cutoff, embargo):
    table = {"day": [f"2024-01-{day:02}" for day in range(1, 13)]}
    split = heldout.split(table, time="day", cutoff=cutoff, embargo=embargo, test_span="3 days")
    assert sides(split) == [([0, 1, 2, 3, 4], [7, 8, 9])]


def test_temporal_inner_folds_roll_forward_inside_training():
    split = heldout.split({"t": np.arange(40)}, time="t", test_size=0.25, embargo=1, inner_folds=2)
    [fold] = split.folds
    assert list(fold.test) == list(range(30, 40))
    for train, test in fold.inner:
        assert train.max() + 1 < test.min() and {*train, *test} <= {*fold.train}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "t", "cutoff": 99}, "No row lies in the test period"),
        ({"time": "t", "cutoff": 1}, "No row is left to train on"),
        ({"time": "t", "cutoff": 3, "unit": "u"}, "leave out unit"),
        ({"time": "t", "cutoff": "2024-01-01"}, "The times are numbers"),
        ({"time": "day", "cutoff": 3}, "The times are dates"),
        ({"time": "day", "folds": 2, "embargo": "1m"}, "not a length of time"),
        ({"time": "t", "folds": 2, "embargo": -1}, "not a length of time"),
        ({"time": "t", "folds": 2, "cutoff": 3}, "Keep one"),
        ({"time": "t"}, "6 distinct times"),
        ({"embargo": 1}, "need time"),
        ({"cutoff": 1}, "No splitter goes with 'cutoff'"),
        ({"method": "temporal"}, "needs 'time'"),
        ({"method": "grouped", "test_size": 0.5}, "no use for 'test_size'"),
        ({"method": "gruped"}, "Did you mean 'grouped'"),
        ({"id": "u"}, "duplicate ids"),
        ({"fold": 3}, "Did you mean 'folds'"),
    ],
)
def test_refusals(options, message):
    days = pd.date_range("2024-01-01", periods=4)
    with pytest.raises(InputError, match=message):
        heldout.split({"t": [1, 2, 3, 4], "u": list("abab"), "day": days}, **options)
