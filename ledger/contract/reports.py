"""Which report speaks for a destination."""

from collections.abc import Iterator

from django.db import transaction

from ledger import audit
from ledger.models import AttachedReport, ContractReport, Destination
from ledger.refusals import Refusal


@transaction.atomic
def attach(report: ContractReport, destination: Destination, actor: str) -> None:
    """The last one attached counts, so one that did not pass withdraws an earlier pass."""
    if reasons := list(objections(report, destination)):
        raise Refusal(" ".join(reasons))
    AttachedReport.objects.create(destination=destination, report=report)
    data = {"report": report.pk, "destination": str(destination)}
    audit.record(audit.INSTALLATION, "contract.attached", actor, data)


def passing(destination: Destination) -> ContractReport | None:
    """The report that lets an entity go live on this destination without an override."""
    last = _last_attached(destination)
    return last.report if last and not any(_lapses(last, destination)) else None


def why_none_passes(destination: Destination) -> list[str]:
    """A sentence each; empty exactly when `passing` gives a report."""
    last = _last_attached(destination)
    return list(_lapses(last, destination)) if last else ["No contract report is attached."]


def objections(report: ContractReport, destination: Destination) -> Iterator[str]:
    """What the destination claims or does that the report does not bear out."""
    tried, live = report.destination.settings, destination.settings
    measured = report.content.measured
    if tried.adapter != live.adapter:
        yield f"That report is of the {tried.adapter} adapter, which {destination} does not use."
        return
    for name in live.write_path:
        if getattr(tried, name) != getattr(live, name):
            yield f"{destination} has another {name} than {report.destination}, which was tried."
    if live.unique_key and not measured.unique_key:
        found = "refutes" if measured.unique_key is False else "did not establish"
        yield f"{destination} claims unique_key, which that report {found}. Set it to false."
    if (measured.lag_seconds or 0) > live.settle_seconds:
        yield (
            f"A write took {measured.lag_seconds:g} s to show in that report, and {destination} "
            f"allows {live.settle_seconds:g} s. Raise its settle_seconds."
        )


def _last_attached(destination: Destination) -> AttachedReport | None:
    attached = AttachedReport.objects.filter(destination__name=destination.name)
    return attached.select_related("destination", "report__destination").order_by("pk").last()


def _lapses(attached: AttachedReport, destination: Destination) -> Iterator[str]:
    """Asked each time, since the destination may have a newer version by now."""
    if not attached.report.passed:
        yield f"Contract report {attached.report_id} did not pass."
    if attached.destination.settings.address("") != destination.settings.address(""):
        yield f"{destination.name} has had another address since its report was attached."
    yield from objections(attached.report, destination)
