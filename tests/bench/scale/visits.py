"""The pages that are timed. Each takes its ids and words from a case that is drawn at random."""

import datetime as dt
from urllib.parse import urlencode

SORTS = ("age", "-age", "due", "-due", "amount", "-amount")
TABS = (
    *("todo", "mine", "unassigned", "waiting", "hold", "done", "all"),
    *("review", "returned", "approved", "rejected", "withdrawn"),
)


def visits(case, waiting, unresolved):
    """By name. `case` is a written one from any time, `waiting` an open one."""
    return {
        **{f"queue, {name}": _url("/cases/", asked) for name, asked in _queue(case, waiting)},
        "case, written": case.get_absolute_url(),
        "case, open": waiting.get_absolute_url(),
        "case, next": f"{waiting.get_absolute_url()}next",
        **{f"dashboard, {name}": _url("/operations/", asked) for name, asked in _dashboard(case)},
        "operation, written": case.operation.get_absolute_url(),
        "operation, unresolved": unresolved.get_absolute_url(),
        **{f"audit, {name}": _url("/audit/", asked) for name, asked in _audit(case)},
    }


def _queue(case, waiting):
    yield from ((f"tab {tab}", {"tab": tab}) for tab in TABS)
    for tab, one in (("todo", waiting), ("all", case)):
        asked = {f"sort {sort}": {"sort": sort} for sort in SORTS} | {
            "page 10": {"page": 10},
            "entity": {"entity": one.entity_id},
            "vendor": {"vendor": one.vendor_name},
            "finding": {"finding": "price_variance"},
            "absent finding": {"finding": "freight"},
            "verdict": {"verdict": "hold"},
            "search number": {"q": one.invoice},
            "search vendor": {"q": one.vendor_name.split()[0]},
            "search order": {"q": one.searchable.split()[-1]},
            "search nothing": {"q": "zebra"},
        }
        yield from ((f"{tab}, {name}", {"tab": tab} | each) for name, each in asked.items())


def _dashboard(case):
    yield from ((state, {"state": state}) for state in ("all", "unknown", "late", "long"))
    yield "nobody's", {"owner": "nobody"}
    yield "entity", {"entity": case.entity_id}
    yield "last page", {"page": 1000}


def _audit(case):
    day = case.created_at.date()
    yield "newest", {}
    yield "entity", {"entity": case.entity_id}
    yield "days", {"start": day - dt.timedelta(days=30), "end": day}
    yield from ((kind, {"kind": kind}) for kind in ("operation.", "operation.blocked", "grant."))
    searches = {
        "number": case.invoice,
        "vendor": case.vendor_name.split()[0],
        "person": "reviewer",
        "text": "ours",
        "person and number": f"reviewer {case.invoice}",
        "case id": case.pk,
        "start of a digest": case.digest[:12],
        "nothing": "zebra",
    }
    yield from ((f"search {name}", {"q": words}) for name, words in searches.items())


def _url(path, asked):
    return f"{path}?{urlencode(asked)}"
