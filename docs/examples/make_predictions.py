"""Make the example tables of predictions. README.md here credits their data."""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

data = load_breast_cancer(as_frame=True)
features = data.data.rename(columns=lambda name: "x_" + name.replace(" ", "_"))
table = pd.DataFrame({"case": [f"c{row:03}" for row in range(1, len(features) + 1)]})
table["diagnosis"] = data.target_names[data.target]
table["size"] = pd.qcut(features["x_mean_radius"], 3, labels=["small", "medium", "large"])
here = Path(__file__).parent
table.join(features).to_csv(here / "breast_cancer_features.csv", index=False)

folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(features, table["diagnosis"]))
table["fold"] = 0
for number, (_, test) in enumerate(folds, 1):
    table.loc[test, "fold"] = number
models = {
    "breast_cancer": make_pipeline(StandardScaler(), LogisticRegression()),
    "breast_cancer_bayes": GaussianNB(),
}
for name, model in models.items():
    chances = cross_val_predict(
        model, features, table["diagnosis"], cv=folds, method="predict_proba"
    )
    scored = table.assign(p_benign=chances[:, 0], p_malignant=chances[:, 1])
    scored.to_csv(here / f"{name}.csv", index=False, float_format="%.9g")

vowels = pd.read_csv(here / "vowels_features.csv")
sounds, folds = (
    vowels.filter(like="x_"),
    list(GroupKFold(5).split(vowels, groups=vowels["speaker"])),
)
vowels = vowels.drop(columns=sounds.columns).assign(fold=0)
for number, (_, test) in enumerate(folds, 1):
    vowels.loc[test, "fold"] = number
model = LinearDiscriminantAnalysis()
vowels["guess"] = cross_val_predict(model, sounds, vowels["vowel"], cv=folds)
vowels.to_csv(here / "vowels.csv", index=False)
