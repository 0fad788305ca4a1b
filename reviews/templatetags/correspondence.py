"""The case page's cards of cited passages and of correspondence."""

from django import template

from ledger.values import Json
from reviews.correspondence import citing, explaining, listing, searching
from reviews.models.correspondence import POLICY_TEXT, Text

register = template.Library()

LISTED = 8


@register.inclusion_tag("reviews/correspondence/on_case.html", takes_context=True)
def correspondence(context: template.Context) -> Json:
    user, case, proposal = context["user"], context["case"], context["proposal"]
    readable = Text.objects.visible_to(user).filter(searching.bearing_on(case, proposal))
    # Asked once, and not again inside each query below.
    texts = Text.objects.filter(pk__in=list(readable.values_list("pk", flat=True)))
    citations = citing.cited(user, case)
    # Flagged or not, every text about the case is in reach: a clean case has no suggestions.
    on_file = listing.latest_of(texts.in_use().exclude(POLICY_TEXT))
    flagged = list(on_file.exclude(flags=[])[:LISTED])
    others = list(on_file.filter(flags=[])[: LISTED + 1])
    return {
        **{name: context[name] for name in ("case", "view", "zone")},
        "may_cite": context["may_comment"],  # the same roles, and only they have the page's form
        "citations": citations,
        "cited": {each.citation.passage for each in citations},
        "passages": explaining.suggest(proposal, texts),
        "on_file": flagged + others[:LISTED],
        "more": len(others) > LISTED or len(flagged) == LISTED,
    }
