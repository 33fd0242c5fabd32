"""Render a result as one self-contained HTML file."""

import base64
import hashlib
import platform
import sys
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import numpy as np

from heldout.comparison.document import Comparison
from heldout.evaluation.result import Evaluation
from heldout.report.blocks import Page
from heldout.report.comparison import comparison_page
from heldout.report.evaluation import evaluation_page

STYLE = (files("heldout.report") / "templates" / "report.css").read_text(encoding="utf-8")
_DIGEST = base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()
# No script runs and nothing is fetched, whatever text a result holds.
_POLICY = (
    f"default-src 'none'; img-src data:; style-src 'sha256-{_DIGEST}'; "
    "base-uri 'none'; form-action 'none'"
)
# Figures are the same, byte for byte, only where these are.
_GENERATOR = (
    f"Matplotlib {matplotlib.__version__}, NumPy {np.__version__}, {sys.platform} "
    f"{platform.machine()}"
)
TEMPLATES = jinja2.PackageLoader("heldout.report")
SETTINGS: dict[str, Any] = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
_environment = jinja2.Environment(loader=TEMPLATES, **SETTINGS)


def page_of(result: Evaluation | Comparison) -> Page:
    return comparison_page(result) if isinstance(result, Comparison) else evaluation_page(result)


def render(result: Evaluation | Comparison) -> str:
    template = _environment.get_template("report.html")
    return template.render(page=page_of(result), style=STYLE, policy=_POLICY, generator=_GENERATOR)
