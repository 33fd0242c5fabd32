"""Open a spaCR bundle as a heldout result."""

import hashlib
from pathlib import Path

import attrs
import pyarrow as pa
import pyarrow.compute as pc

import heldout
from heldout.plugin import Evaluation, ProblemError, Table
from heldout_spacr.leakage import protected_level
from heldout_spacr.reading import as_given, read_bundle


def load(folder: Path) -> Evaluation:
    """Its calibrated probabilities and decisions, evaluated and audited by heldout's rules."""
    bundle = read_bundle(folder)
    if bundle.problems:
        raise ProblemError(*bundle.problems)
    classes = as_given(bundle, pa.array(bundle.summary["classes"], pa.string()))
    identities = bundle.identities()[0]
    texts = {**identities, "sample": bundle.column("sample"), "fold": bundle.column("fold")}
    columns = {name: as_given(bundle, values) for name, values in texts.items()}
    for side in ("true", "predicted"):
        columns[f"{side}_class"] = classes.take(bundle.column(f"{side}_label"))
    for kind in ("raw_prob", "prob"):
        for name, values in zip(classes.to_pylist(), bundle.matrix(kind).T, strict=True):
            columns[f"{kind}_{name}"] = values
    units = [x for x in (protected_level(bundle), "object") if _all_known(identities[x])]
    folded = pc.count_distinct(columns["fold"]).as_py() > 1
    distinct = pc.count_distinct(columns["sample"]).as_py() == len(columns["sample"])
    path = folder / bundle.file("predictions")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    result = heldout.evaluate(
        Table(columns, str(path), digest=digest),
        "classification",
        truth="true_class",
        prediction="predicted_class",
        probabilities="prob_*",
        id="sample" if (folded or distinct) and _all_known(columns["sample"]) else None,
        fold="fold" if folded else None,
        unit=units[:1],
        by="plate",
        bins=bundle.bins,
        allow_leakage=True,  # an archive must open, and then show its leaks
    )
    # No metric reads the raw probabilities or the finer identities, but people do.
    stored = result.stored["predictions"]
    for name in (name for name in columns if name not in result.config.columns):
        stored = stored.append_column(name, pa.array(columns[name]))
    return attrs.evolve(result, stored={"predictions": stored})


def _all_known(texts: pa.Array) -> bool:
    return bool(pc.all(pc.not_equal(pc.utf8_trim_whitespace(texts), "")).as_py())
