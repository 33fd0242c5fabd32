"""Recipe steps for spectra. They serve every task: a regression on spectra needs them too."""

from heldout.plugin import Estimator

_OWN = "heldout_spectral.transformers"

ESTIMATORS = [
    Estimator.imported("snv", f"{_OWN}:Snv"),
    Estimator.imported("msc", "chemotools.scatter:MultiplicativeScatterCorrection"),
    Estimator.imported("normalize", "chemotools.scale:NormScaler"),
    Estimator.imported("normalise", "chemotools.scale:NormScaler"),
    Estimator.imported("derivative", f"{_OWN}:Derivative"),
    Estimator.imported("savgol", f"{_OWN}:SavitzkyGolay"),
    Estimator.imported("resample", f"{_OWN}:Resample"),
    Estimator.imported("continuum", f"{_OWN}:Continuum"),
    Estimator.imported("reflectance", f"{_OWN}:Reflectance"),
]
