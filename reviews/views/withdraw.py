"""The case page's Withdraw button."""

from ledger.pages import PageRequest
from reviews import withdrawing
from reviews.models import Case
from reviews.views.case import action


@action("reason")
def withdraw(request: PageRequest, case: Case) -> None:
    seen, reason = request.POST.get("digest", ""), request.POST.get("reason", "")
    withdrawing.withdraw(request.user, case, seen, reason)
