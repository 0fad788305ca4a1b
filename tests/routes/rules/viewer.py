"""A document's pages, as pictures."""

from erpcontrol.demo import papers
from reviews import proposing
from reviews.inbox import readings
from reviews.intake import documents
from reviews.invoice import Invoice
from reviews.readers import formats
from tests.routes.table import READERS, get
from tests.world import VENDOR, invoice

RULES = [
    get("/cases/{printed.case_id}/", READERS),
    get("/documents/{printed.document_id}/pages/1", READERS),
]


def add_samples(samples):
    body, agent = invoice("PRINTED", "7", due_date="2026-10-01"), samples.world.token
    pdf = papers.invoice(body, VENDOR, "Larkfield Machines Inc.")
    document = documents.keep(agent, "US01", "printed.pdf", pdf)
    readings.store(document, formats.read(pdf))
    samples.printed = proposing.propose(agent, Invoice.model_validate(body), document).proposal
