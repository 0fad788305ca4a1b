"""From an invoice and its evidence to a proposal. Callers hold the entity's lock."""

from collections.abc import Set
from uuid import UUID

from ledger import clock
from ledger.command import Command
from ledger.erp.records import Order
from ledger.models import Entity
from ledger.pins import pins
from ledger.refusals import Refusal
from ledger.states import HOLDS_KEY, State
from ledger.values import digest
from ledger.writing import turns
from reviews.evidence import Packet
from reviews.invoice import Invoice
from reviews.matching import match
from reviews.matching.facts import Facts, OtherCase
from reviews.models import Case, Proposal, Status


def draw_up(
    entity: Entity, case: Case, invoice: Invoice, packet: Packet, authors: Set[str]
) -> Proposal:
    """The case's next revision, not yet saved."""
    bill, facts = packet.bill, _facts(entity, case, invoice, packet)
    result = match(facts)
    command = Command(
        entity=entity.code,
        case=case.id,
        revision=case.revision + 1,
        authors=tuple(sorted(authors)),
        verdict=result.verdict,
        findings=tuple(sorted({finding.code for finding in result.findings})),
        destination=entity.destination.name,
        destination_version=entity.destination.version,
        policy_version=entity.policy_version,
        bill=bill,
        yearly_number=bill.vendor in entity.rules.yearly_numbers,
        pins=pins(bill, packet.vendor, packet.orders),
        ranges=tuple(result.ranges),
        seen=tuple(sorted({finding.twin for finding in result.findings if finding.twin})),
        after=_steps(entity, case, invoice.after),
    )
    stored = command.as_json()
    return Proposal(
        case=case,
        revision=command.revision,
        invoice=invoice.model_dump(mode="json", exclude_defaults=True, exclude={"revises"}),
        content=invoice.content(),
        revises=invoice.revises or "",
        stored_command=stored,
        digest=digest(stored),
        findings=[f.model_dump(exclude_none=True) for f in result.findings],
        rows=[row.as_json() for row in result.rows],
        evidence=[evidence.as_json() for evidence in packet.evidence],
        created_at=clock.now(),
    )


def _facts(entity: Entity, case: Case, invoice: Invoice, packet: Packet) -> Facts:
    return Facts(
        bill=packet.bill,
        bank_account=invoice.bank_account,
        rules=entity.rules,
        vendor=packet.vendor,
        orders=_with_pending(entity, case, packet.orders),
        receipts=packet.receipts,
        bills=packet.bills,
        cases=_other_cases(entity, case, packet),
        unreadable=packet.unreadable,
        obstacles=packet.obstacles,
    )


def _with_pending(entity: Entity, case: Case, orders: list[Order]) -> list[Order]:
    pending = turns.pending(entity, orders, clock.now(), apart_from=case.id)

    def counted(order: Order) -> Order:
        lines = tuple(
            line.model_copy(update={"pending": pending[order.id, line.id]}) for line in order.lines
        )
        return order.model_copy(update={"lines": lines})

    return [counted(order) for order in orders]


def _other_cases(entity: Entity, case: Case, packet: Packet) -> list[OtherCase]:
    candidates = (
        entity.cases.filter(Case.resembling(packet.bill, packet.aliases))
        .exclude(pk=case.pk)
        .exclude(status=Status.REJECTED)
        .exclude(operation__state=State.VOIDED)
    )
    rows = candidates.select_related("operation").defer("operation__stored_command")
    return [
        OtherCase(
            str(other.id),
            other.header,
            live=bool(other.operation and other.operation.state in HOLDS_KEY),
            erp_id=other.operation.erp_id if other.operation else "",
        )
        for other in rows.order_by("created_at")
    ]


def _steps(entity: Entity, case: Case, after: list[UUID]) -> tuple[str, ...]:
    earlier = Proposal.objects.filter(pk__in=after, case__entity=entity).exclude(case=case.pk)
    digests = dict(earlier.values_list("pk", "digest"))
    if unknown := set(after) - digests.keys():
        ids = ", ".join(sorted(map(str, unknown)))
        raise Refusal(f"after: {ids} is not a proposal of another case in {entity}.")
    return tuple(sorted(digests.values()))
