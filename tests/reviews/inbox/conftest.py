import pytest

from reviews.intake import recent
from reviews.readers import formats, isolated, messages


@pytest.fixture(autouse=True)
def read_in_this_process(monkeypatch):
    """A process for each file is the readers' own tests' business, and the browser test's."""
    monkeypatch.setattr(isolated, "read", formats.read)
    monkeypatch.setattr(isolated, "message", messages.parse)
    recent.answers.clear()
