"""Tells a file's format by its bytes, never its name, and hands it to that format's reader."""

from reviews.intake import credits, ubl, xmltree
from reviews.intake.reading import NotReadable, Reading

MAX_MEGABYTES = 20
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
INSTEAD = "Upload a UBL invoice or credit note, or start from a blank form."


def read(content: bytes) -> Reading:
    if len(content) > MAX_BYTES:
        raise NotReadable(f"The file is larger than the limit of {MAX_MEGABYTES} MB.")
    if not (content := content.lstrip()):
        raise NotReadable("The file is empty.")
    if content.startswith(b"%PDF-"):
        raise NotReadable(f"This is a PDF, which cannot be read. {INSTEAD}")
    root = xmltree.parse(content)
    if document := ubl.document_in(root):
        return credits.made_positive(ubl.read(document))
    if root.name.startswith("CrossIndustry"):
        raise NotReadable(f"This is a CII (ZUGFeRD, Factur-X) invoice, not UBL. {INSTEAD}")
    raise NotReadable(f"This XML is not UBL 2: its root is {root.element.tag!s:.200}. {INSTEAD}")
