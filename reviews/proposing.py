"""Proposing an invoice, or a revision of one. Safe to repeat at any time (rule 13)."""

from dataclasses import dataclass

from ledger import access, audit, clock
from ledger.keys import Header, loose_number
from ledger.models import Entity, Operation, Role
from ledger.operations import move
from ledger.refusals import Conflict, Forbidden, Refusal
from ledger.states import HOLDS_KEY, State
from ledger.values import Json, digest
from reviews.evidence import Packet, gather
from reviews.invoice import Invoice
from reviews.judging import draw_up
from reviews.models import Case, Document, Proposal, Status

STALE = "The case has changed since you read it. Read it again."


@dataclass(frozen=True)
class Proposed:
    proposal: Proposal
    new: bool


class CaseExists(Conflict):
    def __init__(self, message: str, case: Case) -> None:
        super().__init__(message)
        self.case = case


def propose(caller: access.Caller, invoice: Invoice, document: Document | None = None) -> Proposed:
    access.require(caller, Role.CLERK, invoice.entity)
    if repeated := _repeated(invoice):  # answered even while the ERP is down
        return Proposed(repeated, new=False)
    read_for = Entity.objects.get(pk=invoice.entity)
    packet = gather(read_for, invoice.bill())
    with access.locked(invoice.entity) as entity:
        access.require(caller, Role.CLERK, entity.code)
        if repeated := _repeated(invoice):
            return Proposed(repeated, new=False)
        case = _case_for(entity, invoice, packet)
        previous = case.latest() if case.revision else None
        authors = access.identities(caller).union(previous.command.authors if previous else ())
        proposal = draw_up(entity, case, invoice, packet, authors)
        proposal.document = document or (previous.document if previous else None)
        _save(entity, proposal, packet, access.actor(caller))
    return Proposed(proposal, new=True)


def check_again(caller: access.Caller, case: Case, seen: str) -> Proposed:
    """The same invoice on fresh evidence. It edits nothing, so it makes nobody an author."""
    if not may_check_again(caller, case):
        raise Forbidden(f"This needs the clerk, reviewer or operator role in {case.entity_id}.")
    previous = case.latest()
    invoice = Invoice.model_validate(previous.invoice | {"revises": previous.digest})
    packet = gather(case.entity, invoice.bill())
    with access.locked(case.entity_id) as entity:
        if previous.digest != seen:
            raise Conflict(STALE)
        case = _case_for(entity, invoice, packet)
        proposal = draw_up(entity, case, invoice, packet, set(previous.command.authors))
        if _still_stands(case) and _substance(proposal) == _substance(previous):
            return Proposed(previous, new=False)
        proposal.document = previous.document
        _save(entity, proposal, packet, access.actor(caller))
    return Proposed(proposal, new=True)


def may_check_again(caller: access.Caller, case: Case) -> bool:
    roles = Role.CLERK, Role.REVIEWER, Role.OPERATOR
    return access.entities(caller, *roles).filter(pk=case.entity_id).exists()


def sent_operation(case: Case) -> Operation | None:
    """The operation that stops the case from being revised, if there is one."""
    sent = (HOLDS_KEY - {State.READY}) | {State.LATE}
    return Operation.objects.filter(case_id=case.id, state__in=sent).first()


def _repeated(invoice: Invoice) -> Proposal | None:
    same = Proposal.objects.filter(content=invoice.content(), case__entity=invoice.entity)
    if invoice.revises:
        same = same.filter(revises=invoice.revises)
    return same.order_by("created_at", "revision").last()


def _case_for(entity: Entity, invoice: Invoice, packet: Packet) -> Case:
    revised = entity.cases.filter(proposals__digest=invoice.revises or "").first()
    for holder in _under_same_key(entity, packet):
        if holder != revised:
            raise CaseExists(
                f"Invoice {holder.invoice} from {holder.vendor} already has a case, with other "
                "content. To change it, revise that case.",
                holder,
            )
    if invoice.revises is None:
        return Case(entity=entity, created_at=clock.now())
    if revised is None:
        raise Refusal(f"revises: no proposal in {entity} has this digest.")
    if revised.latest().digest != invoice.revises:
        raise CaseExists(STALE, revised)
    if operation := sent_operation(revised):
        message = f"This invoice has been sent and is {operation.state}, so it cannot be revised."
        raise CaseExists(message, revised)
    return revised


def _under_same_key(entity: Entity, packet: Packet) -> list[Case]:
    bill = packet.bill
    ours, yearly = Header.of(bill), bill.vendor in entity.rules.yearly_numbers
    cases = entity.cases.filter(vendor=bill.vendor, loose_number=loose_number(bill.invoice))
    return [case for case in cases if ours.same_key(case.header, yearly)]


def _still_stands(case: Case) -> bool:
    """Undecided, or approved and waiting: only a change is then worth a new revision."""
    waiting = case.operation is not None and case.operation.state == State.READY
    return case.status == Status.OPEN or waiting


def _substance(proposal: Proposal) -> Json:
    command = proposal.command.model_dump(
        exclude={"revision": True, "pins": {"__all__": {"stamp"}}}
    )
    return {"command": command, "findings": proposal.findings, "rows": proposal.rows}


def _save(entity: Entity, proposal: Proposal, packet: Packet, actor: str) -> None:
    if packet.source != str(entity.destination):
        raise Conflict("The destination changed while the ERP was being read. Send it again.")
    case, command = proposal.case, proposal.command
    if case.operation and case.operation.state == State.READY:
        detail = f"Replaced by revision {proposal.revision}."
        move(case.operation, State.CANCELLED, actor, cause="revised", detail=detail)
    for name, value in Case.columns(command.bill).items():
        setattr(case, name, value)
    case.revision, case.status, case.operation = proposal.revision, Status.OPEN, None
    case.verdict, case.codes = command.verdict, list(command.findings)
    case.vendor_name = packet.vendor.name if packet.vendor else ""
    case.due_date = command.bill.due_date
    case.save()
    proposal.author = actor
    proposal.save(force_insert=True)
    data = {
        "digest": proposal.digest,
        "revision": proposal.revision,
        "verdict": command.verdict,
        "evidence": digest(proposal.evidence),
        "document": proposal.document and proposal.document.sha256,
    }
    audit.record(entity.code, "proposal.made", actor, data, case.id)
