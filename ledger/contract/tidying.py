"""Taking back what the run wrote, and saying what is left."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ledger.contract import steps
from ledger.contract.outcomes import Failed, NotTried, Refused, Stopped
from ledger.contract.results import Fate, Trace
from ledger.contract.specimens import Specimen
from ledger.contract.trial import Trial
from ledger.erp.port import Unreadable
from ledger.erp.records import ErpBill

logger = logging.getLogger(__name__)


def tidy(trial: Trial) -> None:
    """Looks once more for every bill, since one that was given up on may have come by now."""
    for vendor in dict.fromkeys(specimen.bill.vendor for specimen in trial.send.sent):
        with _noting(trial, f"The last look at the bills of {vendor} failed."):
            bills = trial.reader.bills_from(vendor)
            for specimen in trial.send.sent:
                specimen.keep(bills)
    for specimen in list(trial.send.sent):
        for bill in specimen.standing:
            with _noting(trial, f"Bill {bill.id} could not be taken back."):
                _take_back(trial, specimen, bill)


def traces(sent: list[Specimen]) -> Iterator[Trace]:
    """From what has been read so far, with no further call: a stopped run needs them too."""
    offset = {
        bill.id
        for specimen in sent
        if specimen.credit and specimen.booked and specimen.credit.booked
        for bill in (specimen.booked, specimen.credit.booked)
    }
    for specimen in sent:
        if not specimen.found:
            yield _trace(specimen, None, "not_written" if specimen.turned_away else "unknown")
        for bill in specimen.found.values():
            gone: Fate | None = "discarded" if bill.id in specimen.discarded else None
            fate: Fate = "void" if bill.void else "offset" if bill.id in offset else "standing"
            yield _trace(specimen, bill, gone or fate)


def _take_back(trial: Trial, specimen: Specimen, bill: ErpBill) -> None:
    if bill.draft:
        return _discard(trial, specimen, bill)
    note = specimen.credit
    if specimen.bill.kind == "credit_note" or (note and note.replies and not note.turned_away):
        return  # undoing it as well would undo it twice
    if not trial.plan.settings.no_void and ("void", bill.id) not in specimen.replies:
        with suppress(Refused):
            steps.void(trial, specimen, bill)
    void = specimen.replies.get(("void", bill.id))
    # A credit note mirrors what was sent, so it offsets only a bill that is equal to that.
    if specimen.booked and not note and (not void or void.outcome in steps.NO_EFFECT):
        steps.credit(trial, specimen)


def _discard(trial: Trial, specimen: Specimen, draft: ErpBill) -> None:
    def gone() -> bool:
        now = trial.read(specimen, draft.id)
        return now is None or now.void

    reply = trial.send.discard(specimen, draft)
    if reply.outcome in steps.NO_EFFECT or not trial.wait.after_refusal(gone):
        raise Failed(steps.said(reply))
    specimen.discarded.add(draft.id)


@contextmanager
def _noting(trial: Trial, what: str) -> Iterator[None]:
    """One bill that cannot be taken back must not keep the rest standing."""
    try:
        yield
    except (Failed, NotTried, Unreadable) as why:
        trial.advice.append(f"{what} {why}")
    except Stopped:
        raise
    except Exception as error:
        logger.exception(what)
        trial.advice.append(f"{what} The adapter raised {type(error).__name__}.")


def _trace(specimen: Specimen, found: ErpBill | None, fate: Fate) -> Trace:
    bill = specimen.bill
    notes = {
        "standing": f"{'Delete this draft' if found and found.draft else 'Undo it'} in the ERP.",
        "unknown": f"May be in the ERP. Look for the write key {specimen.write.write_key}.",
    }
    return Trace(
        kind=bill.kind,
        number=found.invoice if found else bill.invoice,
        total=f"{found.currency} {found.total:,f}" if found else bill.show(bill.total),
        erp_id=found.id if found else None,
        fate=fate,
        note=notes.get(fate, ""),
    )
