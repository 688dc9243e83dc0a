import re
from importlib import import_module

import api_reference
import pytest
from api_reference import PAGE, PUBLIC, ROOT

INTERNAL = {"boxjump.lanes", "boxjump.lanes.single", "boxjump.policies.tower"}  # they export to their siblings


def test_the_page_is_what_the_source_says():
    assert PAGE.read_text("utf-8") == api_reference.reference(), "run `python tests/api_reference.py`"


def test_no_module_with_exports_is_left_out():
    exporting = {
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
        for path in (ROOT / "src").rglob("*.py")
        if re.search(r"^__all__", path.read_text("utf-8"), re.M)
    }
    assert exporting - INTERNAL == PUBLIC.keys()


@pytest.mark.parametrize("name", [name for name in PUBLIC if ".adapters." not in name])  # those need extras
def test_every_name_that_python_exports_is_in_its_section(name):
    module = import_module(name)
    section = PAGE.read_text("utf-8").split(f"\n## {name}\n")[1].split("\n## ")[0]
    for export in module.__all__:
        assert hasattr(module, export)
        assert f"### {export}\n" in section or f"`{export}`" in section.split("###")[0]
