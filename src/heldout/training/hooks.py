"""Training's schemas, and the recipe steps that suit every task. Loaded on every start."""

from typing import Any

from heldout.kernel.estimator import Estimator
from heldout.kernel.hookspecs import hookimpl
from heldout.kernel.schema import Schema
from heldout.support.shapes import json_schema
from heldout.training.documents import Annotation, Contract, TrainingRecord
from heldout.training.settings import Settings

_STEPS = {
    "impute": "impute:SimpleImputer",
    "knn_impute": "impute:KNNImputer",
    "scale": "preprocessing:StandardScaler",
    "robust_scale": "preprocessing:RobustScaler",
    "min_max": "preprocessing:MinMaxScaler",
    "power": "preprocessing:PowerTransformer",
    "quantile": "preprocessing:QuantileTransformer",
    "polynomial": "preprocessing:PolynomialFeatures",
    "spline": "preprocessing:SplineTransformer",
    "drop_constant": "feature_selection:VarianceThreshold",
    "ica": "decomposition:FastICA",
    "nmf": "decomposition:NMF",
    "svd": "decomposition:TruncatedSVD",
    "pca": "decomposition:PCA",
}


def _select(columns: list[int]) -> object:
    from sklearn.compose import ColumnTransformer

    kept = [("kept", "passthrough", columns)]
    return ColumnTransformer(kept, verbose_feature_names_out=False)


@hookimpl
def heldout_estimators() -> list[Estimator]:
    steps = [
        Estimator.imported(name, f"sklearn.{path}", trusted=["numpy:dtype"])
        for name, path in _STEPS.items()
    ]
    return [*steps, Estimator("select", _select)]


def _without_images(old: dict[str, Any]) -> dict[str, Any]:
    return {**old, "inputs": {**old["inputs"], "images": None}}


@hookimpl
def heldout_schemas() -> list[Schema]:
    return [
        Schema.shipped("training", 1),
        Schema.shipped("training", 2, TrainingRecord, _without_images),
        Schema.shipped("fit", 1),
        Schema.shipped("fit", 2, Contract, _without_images),
        Schema.shipped("annotation", 1, Annotation),
        Schema("training_settings", 1, Settings, json_schema(Settings, typed_by_hand=True)),
    ]
