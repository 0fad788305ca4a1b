from importlib import import_module

import pytest

from reviews import intake

MOVED = "credits dates formats notation numbers reading ubl ubl_amounts xmltree"


@pytest.mark.parametrize("name", MOVED.split())
def test_a_released_module_still_imports_by_its_name(name):
    module = import_module(f"reviews.readers.{name}")
    assert import_module(f"reviews.intake.{name}") is getattr(intake, name) is module
