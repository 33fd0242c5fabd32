"""Open a spaCR bundle as a heldout result."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import heldout
from heldout.plugin import Evaluation, InputError, ProblemError, Table, digest_of
from heldout_spacr.layout import METHOD, RAW_RELIABILITY, REPEAT
from heldout_spacr.leakage import protected_level
from heldout_spacr.names import Columns, are_crops
from heldout_spacr.reading import Bundle, as_given, read_bundle


def load(folder: Path) -> Evaluation:
    """Its calibrated probabilities and decisions, evaluated and audited by heldout's rules."""
    bundle = read_bundle(folder)
    if bundle.problems:
        raise ProblemError(*bundle.problems)
    classes = as_given(bundle, pa.array(bundle.summary["classes"], pa.string()))
    identities = bundle.identities()[0]
    texts = {**identities, "sample": bundle.column("sample"), "fold": bundle.column("fold")}
    if REPEAT in bundle.tables["predictions"].column_names:
        texts[REPEAT] = bundle.column(REPEAT)
    columns = {name: as_given(bundle, values) for name, values in texts.items()}
    for side in ("true", "predicted"):
        columns[f"{side}_class"] = classes.take(bundle.column(f"{side}_label"))
    for kind in ("raw_prob", "prob"):
        for name, values in zip(classes.to_pylist(), bundle.matrix(kind).T, strict=True):
            columns[f"{kind}_{name}"] = values
    folded = pc.count_distinct(columns["fold"]).as_py() > 1
    distinct = pc.count_distinct(columns["sample"]).as_py() == len(columns["sample"])
    path = folder / bundle.file("predictions")
    result = heldout.evaluate(
        Table(columns, str(path), digest=digest_of(path)),
        "classification",
        truth="true_class",
        prediction="predicted_class",
        probabilities="prob_*",
        id="sample" if (folded or distinct) and _all_known(columns["sample"]) else None,
        fold="fold" if folded else None,
        repeat=REPEAT if folded and REPEAT in columns else None,
        unit=_unit(bundle, identities),
        by="plate",
        bins=bundle.bins,
        allow_leakage=True,  # an archive must open, and then show its leaks
    )
    # No metric reads the raw probabilities or the finer identities, but people do.
    stored = result.stored["predictions"]
    for name in (name for name in columns if name not in result.config.columns):
        stored = stored.append_column(name, pa.array(columns[name]))
    tables = ChainMap(dict(_calibration(bundle, stored)), result.tables)  # type: ignore[arg-type]
    return attrs.evolve(result, stored={"predictions": stored}, tables=tables)


def _unit(bundle: Bundle, identities: Columns) -> str | None:
    """A level that only repeats the rows' names is none, since it would pass any audit."""
    crops, samples = are_crops(identities["object"]), pc.count_distinct(bundle.column("sample"))
    for level in (protected_level(bundle), "object"):
        declared = crops or (bundle.exported and level != "object")
        groups = pc.count_distinct(identities[level]).as_py()
        if _all_known(identities[level]) and (declared or groups < samples.as_py()):
            return level
    return None


def _calibration(bundle: Bundle, stored: pa.Table) -> Iterator[tuple[str, pd.DataFrame]]:
    """How the probabilities were calibrated, if they were, and their reliability before that."""
    if np.allclose(bundle.matrix("raw_prob"), bundle.matrix("prob"), rtol=1e-9, atol=0):
        return
    fitted = bundle.summary["temperatures_by_held_out_fold"] or {"": np.nan}
    folds = {"fold": list(fitted), "temperature": np.array(list(fitted.values()), float)}
    yield METHOD, pd.DataFrame({"method": bundle.summary["calibration_method"], **folds})
    raw = {"probabilities": "raw_prob_*", "bins": bundle.bins, "metric": "ece", "interval": "none"}
    with suppress(InputError):  # recomputing reports raw rows that do not sum to 1
        before = heldout.evaluate(stored, "classification", truth="true_class", **raw)
        yield RAW_RELIABILITY, before.tables["calibration"]


def _all_known(texts: pa.Array) -> bool:
    return bool(pc.all(pc.not_equal(pc.utf8_trim_whitespace(texts), "")).as_py())
