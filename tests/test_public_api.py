"""Every public function and class explains itself, with an example that runs."""

import ast
import doctest
import importlib
import inspect
import re
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa
import pytest

import heldout
from heldout import drawing, plugin, testing
from heldout.plugin import Options
from task_helpers import PLUGIN_NAMES

ROOT = Path(__file__).parent.parent
PACKAGES = [importlib.import_module(path.name) for path in sorted(ROOT.glob("plugins/heldout_*"))]
MODULES = [testing, drawing, *PACKAGES]
PUBLIC = {
    item: f"{module.__name__}.{name}"
    for module, names in [
        *((x, getattr(x, "__all__", ())) for x in MODULES),
        (heldout, dir(heldout)),
        (plugin, PLUGIN_NAMES),
    ]
    for name in names
    if inspect.isfunction(item := getattr(module, name)) or inspect.isclass(item)
}
each = pytest.mark.parametrize("item", PUBLIC, ids=PUBLIC.values())


@each
def test_its_example_runs(item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {name: getattr(plugin, name) for name in PLUGIN_NAMES}
    names |= {"np": np, "pa": pa, "attrs": attrs, "heldout": heldout, item.__name__: item}
    test = doctest.DocTestParser().get_doctest(item.__doc__ or "", names, PUBLIC[item], None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed


@each
def test_it_names_its_parameters(item):
    if inspect.isfunction(item):
        described = set(re.findall(r"\w+", item.__doc__.partition(">>>")[0]))
        assert set(inspect.signature(item).parameters) - {"_"} <= described


def test_the_help_of_evaluate_has_every_shared_option():
    described = set(re.findall(r"\w+", heldout.evaluate.__doc__))
    assert set(attrs.fields_dict(Options)) <= described


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_a_plugin_uses_only_what_a_sibling_exports(package):
    exports = {x.__name__: set(getattr(x, "__all__", ())) for x in PACKAGES if x is not package}
    for path in Path(package.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                assert not {x.name.partition(".")[0] for x in node.names} & set(exports), path
            elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in exports:
                assert {x.name for x in node.names} <= exports.get(node.module, set()), path
