import re
from pathlib import Path

import pytest

from heldout.kernel import hookspecs
from heldout.kernel.registry import KINDS
from heldout.testing import checks
from regression_tables import simple

PAGE = (Path(__file__).parents[2] / "docs" / "hooks.md").read_text()
SECTIONS = dict(re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
HOOKS = [name for name in vars(hookspecs) if name.startswith("heldout_")]


@pytest.mark.parametrize("hook", HOOKS)
def test_each_hook_has_a_section_on_its_contract(hook):
    contract = KINDS[hook.removeprefix("heldout_").removesuffix("s")]
    assert f"`{contract.__name__}`" in SECTIONS[hook]
    assert f"(#{hook})" in PAGE


def test_no_section_describes_a_hook_that_is_gone():
    assert {title for title in SECTIONS if title.startswith("heldout_")} == set(HOOKS)


def test_the_rules_listed_are_those_checked():
    rules = {check.rule for check in checks("regression", simple(), truth="y", prediction="mu")}
    assert set(re.findall(r"^\| `(\w+)`", SECTIONS["The conformance kit"], re.MULTILINE)) == rules
