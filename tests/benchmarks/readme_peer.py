"""The README's job as a script: metrics, and the figures of heldout's report, in a folder."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn import metrics as sk

table, out = pd.read_csv(sys.argv[1]), Path(sys.argv[2])
truth, guess = table["vowel"], table["guess"]
by_fold = table.groupby("fold").apply(lambda x: sk.balanced_accuracy_score(x["vowel"], x["guess"]))
print(sk.accuracy_score(truth, guess))
print(sk.balanced_accuracy_score(truth, guess), sk.matthews_corrcoef(truth, guess))
print(sk.classification_report(truth, guess), by_fold)
sk.ConfusionMatrixDisplay.from_predictions(truth, guess).figure_.savefig(out / "confusion.svg")
plt.figure()
by_fold.plot(style="o").figure.savefig(out / "folds.svg")
