"""Active learning: rank the training pool by the model's entropy, for a person to review."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pyarrow.compute as pc

from heldout.design.options import IdentityOptions
from heldout.design.units import link
from heldout.kernel.linking import with_identities
from heldout.support.arrays import Array
from heldout.support.errors import InputError, LeakageError, listing
from heldout.tables.join import unique_ids
from heldout.tables.read import read_table
from heldout.tables.table import Table
from heldout.training.documents import Annotation, Proposal
from heldout.training.features import pointing_at_gaps
from heldout.training.fit import Fit, identities, load_fit


def rank_for_annotation(
    fit: Fit | str | Path,
    pool: Any,
    *,
    budget: int = 10,
    seed: int = 0,
    skip_held_out: bool = False,
    input_unit: str | None = None,
    wavelengths: Iterable[float] | None = None,
) -> Annotation:
    """Propose the rows of which a fit is least sure. No label is read or changed.

    Parameters:
        fit: A Fit, or its folder.
        pool: A table of unlabelled rows.
        budget: How many to propose.
        seed: Breaks ties.
        skip_held_out: Pass over rows that share a unit or id with one that the fit's run held
            out. Otherwise they are refused.
        input_unit, wavelengths: Those of the pool's features, where the fit records them.

    >>> table = {"id": range(20), "x": np.arange(20.0), "y": ["low"] * 10 + ["high"] * 10}
    >>> settings = {"truth": "y", "features": "x", "model": "logistic", "save_fit": "fit"}
    >>> result = heldout.train(table, "classification", id="id", **settings)
    >>> pool = {"id": ["clear", "unclear"], "x": [0.5, 9.5]}
    >>> heldout.rank_for_annotation("fit", pool, budget=1).proposals[0].id
    'unclear'
    """
    if not (isinstance(budget, int) and isinstance(seed, int) and budget >= 1 and seed >= 0):
        raise InputError("Give budget as a whole number from 1, and seed as one from 0.")
    fit = fit if isinstance(fit, Fit) else load_fit(fit)
    table, identity = attrs.evolve(read_table(pool), used={}), fit.contract.identity
    if not identity.id:
        raise InputError("This fit cannot tell which rows were held out. Train again with id.")
    ids = unique_ids(table, identity.id)
    features = fit.features(table, input_unit, wavelengths)
    held_out = _held_out(fit, table)
    if held_out.all() or (held_out.any() and not skip_held_out):
        examples = listing(ids.values.take(ids.codes[held_out][:9]).to_pylist())
        remedy = (
            "Give training or new rows. A fit on all rows has scored them all: use a fold's fit."
            if held_out.all()
            else "Remove them, or ask for skip_held_out (--skip-held-out)."
        )
        raise LeakageError(
            f"{np.count_nonzero(held_out):,} of the pool's rows were held out, or share a unit "
            f"with one that was: {examples}. Labelling them by the model's doubt would bias "
            f"its score. {remedy}"
        )
    # In the order of their ids, so that the order of the rows changes nothing.
    rows = np.flatnonzero(~held_out)
    rows = rows[pc.sort_indices(ids.values.take(ids.codes[rows])).to_numpy()]
    with pointing_at_gaps(features, fit.contract.inputs):
        names, features = ids.values.take(ids.codes[rows]), features[rows]
        entropy = fit.learning.entropy(fit.outputs(features))
    if entropy is None:
        raise InputError("Entropy needs class probabilities, which this fit does not give.")
    best = np.lexsort((np.random.default_rng(seed).random(len(rows)), -entropy))[:budget]
    run = hashlib.sha256(repr((fit.contract, budget, seed, names.to_pylist())).encode())
    run.update(features.tobytes())
    return Annotation(
        proposals=tuple(map(Proposal, names.take(best).to_pylist(), entropy[best].tolist())),
        pool_rows=len(rows),
        held_out_skipped=table.rows - len(rows),
        budget=budget,
        seed=seed,
        model_sha256=fit.contract.model_sha256,
        run_sha256=run.hexdigest(),
    )


def _held_out(fit: Fit, table: Table) -> Array:
    identity = fit.contract.identity
    named = IdentityOptions(id=identity.id, identities=identity.identities)
    levels = identities(with_identities(table, named), identity)
    held = np.zeros(table.rows, bool)
    for name, labels in levels.items():
        known = fit.held_out["value"].filter(pc.equal(fit.held_out["level"], name))
        held |= np.asarray(pc.is_in(labels.values, known.combine_chunks()))[labels.codes]
    units = link(list(levels.values())).codes
    return np.isin(units, units[held])
