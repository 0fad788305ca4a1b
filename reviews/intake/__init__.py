"""From what a document says, or a person's typing, to an invoice that can be proposed."""

import sys
from importlib import import_module

# Released in this package, and now in `reviews.readers`. Either name gives the same module.
_MOVED = "credits dates formats notation numbers reading ubl ubl_amounts xmltree"

for _name in _MOVED.split():
    sys.modules[f"{__name__}.{_name}"] = vars()[_name] = import_module(f"reviews.readers.{_name}")
