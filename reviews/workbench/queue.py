"""One person's view of the cases: a tab, filters and an order, all of which fit in a URL."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

from django import forms
from django.contrib.auth.models import User
from django.db.models import Case as Switch
from django.db.models import Count, F, OrderBy, Q, QuerySet
from django.http import QueryDict

from ledger import access, pages
from ledger.findings import LEVELS
from ledger.planning import Recheck, Unindexed
from reviews.models import Case
from reviews.models.cases import DUE, NEEDS_A_PERSON, folded
from reviews.workbench.tabs import DEFAULT, Tab, tabs, whose_turn

MAX_WORDS = 12
FEW = 500  # so many results are searched for once, and not again for each count
# Amounts in different currencies do not compare, so each currency's stand together.
SORTS = {"age": ("created_at",), "due": ("due",), "amount": ("currency", "total")}


class Filters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=200)
    entity = forms.CharField(required=False, max_length=64)
    vendor = forms.CharField(required=False, max_length=255)
    finding = forms.ChoiceField(
        required=False,
        choices=[("", "Any"), *((code, code.replace("_", " ")) for code in sorted(LEVELS))],
    )
    verdict = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((v, v) for v in ("clean", "review", "hold"))]
    )

    def clean_q(self) -> list[str]:
        typed = self.cleaned_data["q"].split()
        if len(typed) > MAX_WORDS:
            raise forms.ValidationError(f"That is {len(typed)} words; the limit is {MAX_WORDS}.")
        return [word for word in map(folded, typed) if word] or typed

    def narrow(self, cases: QuerySet[Case]) -> QuerySet[Case]:
        if not self.is_valid():
            return cases.none()
        asked = self.cleaned_data
        cases = cases.filter(**{name: asked[name] for name in ("entity", "verdict") if asked[name]})
        if vendor := asked["vendor"]:
            named = Q(vendor__iexact=vendor) | Q(vendor_name__icontains=vendor)
            cases = cases.filter(Recheck(named), searchable__contains=folded(vendor))
        if asked["finding"]:
            cases = cases.filter(codes__icontains=f'"{asked["finding"]}"')
        return cases.filter(*(Q(searchable__contains=word) for word in asked["q"]))


@dataclass
class Queue:
    user: User
    asked: QueryDict

    orders = (
        ("age", "Oldest first"),
        ("-age", "Newest first"),
        ("due", "Due soonest"),
        ("-due", "Due last"),
        ("-amount", "Largest first"),
        ("amount", "Smallest first"),
    )

    @cached_property
    def places(self) -> access.Places:
        return access.places(self.user)

    @cached_property
    def tabs(self) -> dict[str, Tab]:
        return tabs(self.user, self._turn)

    @cached_property
    def filters(self) -> Filters:
        return Filters(self.asked)

    @property
    def tab_name(self) -> str:
        name = self.asked.get("tab", "")
        return name if name in self.tabs else DEFAULT

    @property
    def tab(self) -> Tab:
        return self.tabs[self.tab_name]

    @property
    def sort(self) -> str:
        asked = self.asked.get("sort", "")
        return asked if asked.removeprefix("-") in SORTS else self.tab.sort

    def counts(self) -> dict[str, int]:
        """What needs a person is counted in full, and history only up to a cap."""
        backlog = self._filtered.filter(NEEDS_A_PERSON).values_list(self._turn)
        turns = dict(backlog.annotate(count=Count("*")))
        counts = {
            name: sum(turns.get(turn, 0) for turn in tab.turns)
            for name, tab in self.tabs.items()
            if tab.turns
        }
        undone = sum(turns.values())
        whole = pages.capped_count(self._filtered, pages.COUNTED + undone)
        counts |= {"done": pages.capped(max(whole - undone, 0)), "all": pages.capped(whole)}
        if not self.tab.listed:
            counts[self.tab_name] = pages.capped_count(self.on_tab())
        return counts

    def cases(self) -> QuerySet[Case]:
        # Walking an index from the oldest case on would reach the open ones last.
        columns = [F(c) if self.tab.holds_history else Unindexed(c) for c in self._columns()]
        falling = self.sort.startswith("-")
        order = (OrderBy(column, descending=falling) for column in columns)
        return self.on_tab().order_by(*order)

    def on_tab(self) -> QuerySet[Case]:
        return self._filtered.filter(self.tab.cases)

    def after(self, case: Case) -> Case | None:
        """The next in this order, going round to the first. It may be asked once `case` is gone."""
        others = self.cases().exclude(pk=case.pk)
        beyond, later, level = "lt" if self.sort.startswith("-") else "gt", Q(), Q()
        for column in self._columns():
            value = _value(case, column)
            later |= level & Q(**{f"{column}__{beyond}": value})
            level &= Q(**{column: value})
        first = self._columns()[0]  # said again, for an index to start from
        onward = Q((f"{first}__{beyond}e", _value(case, first)))
        return others.filter(onward, later).first() or others.first()

    def _columns(self) -> tuple[str, ...]:
        return (*SORTS[self.sort.removeprefix("-")], "pk")

    @cached_property
    def _turn(self) -> Switch:
        return whose_turn(self.user, self.places)

    @cached_property
    def _filtered(self) -> QuerySet[Case]:
        # By their codes: the planner then knows how large a part of all cases they are.
        cases = Case.objects.filter(entity__in=self.places.where(*access.READS_CASES))
        cases = cases.alias(due=DUE)
        if not self.asked:
            return cases
        found = self.filters.narrow(cases)
        if not (self.asked.get("q") or self.asked.get("vendor")):
            return found
        ids = list(found.values_list("pk", flat=True)[: FEW + 1])
        return cases.filter(pk__in=ids) if len(ids) <= FEW else found


def _value(case: Case, column: str) -> object:
    return (case.due_date or dt.date.max) if column == "due" else getattr(case, column)
