"""The operation's page and the dashboard's filters, through their views."""

import pytest

from ledger.models import Event, Operation
from reviews.models import Case
from tests.world import SECRET, by_hand


def test_an_action_that_is_not_yet_allowed_says_why_and_from_when(world):
    operation = world.unknown("fail_after_commit")
    world.erp.configure(down=True)
    world.work_for(rounds=4, minutes=0.2)
    page = world.browser("operator").get(operation.get_absolute_url()).text
    settles = operation.attempts.get().deadline + operation.entity.destination.settle
    assert f"The write may still land. Allowed from {settles:%Y-%m-%d %H:%M:%S} UTC." in page
    assert "This ERP would accept a second bill" in page
    for words in ("The approved request", "HTTP 500", "could not be read", "2 more times"):
        assert words in page
    assert SECRET not in page


@pytest.mark.parametrize("action", ["not_applied", "resend", "accept", "link", "discard"])
def test_a_refused_action_changes_nothing_and_loses_no_typing(world, action):
    operation = world.unknown()
    url = f"{operation.get_absolute_url()}{action}"
    response = world.browser("operator").post(url, {"reason": "A long <b>story</b>"})
    assert response.status_code in {403, 409, 422}
    assert "A long &lt;b&gt;story" in response.text
    assert world.outcome(operation) == ("unknown", 1, 0)


@pytest.mark.parametrize(
    ("user", "status"), [("auditor", 403), ("clerk", 404), ("admin", 404), ("outsider", 404)]
)
def test_no_action_is_open_to_other_roles(world, user, status):
    operation, events = world.unknown(), Event.objects.count
    world.clock.advance(hours=1)
    before, browser = events(), world.browser(user)
    for action in (
        "look",
        "link",
        "not_applied",
        "resend",
        "accept",
        "confirm",
        "post",
        "discard",
        "deleted",
        "renew",
        "cancel",
        "note",
        "hand_over",
    ):
        assert (
            browser.post(f"{operation.get_absolute_url()}{action}", {"reason": "x"}).status_code
            == status
        )
    assert browser.get(f"{operation.get_absolute_url()}?bill=B1001").status_code == status
    assert events() == before


def test_take_note_and_filter(world):
    world.stock("PO18")
    unknown = world.unknown()
    world.set_entity("paused")
    waiting = world.approved("WAITS", "5", order="PO18")
    world.grant("second", "operator")
    browser = world.browser("second")
    browser.post(f"{unknown.get_absolute_url()}hand_over", {"next": "/operations/?owner=me"})
    browser.post(f"{unknown.get_absolute_url()}note", {"reason": "Asked the ERP team."})

    def listed(query):
        return list(browser.get(f"/operations/?{query}").context["page"])

    assert (listed("owner=me"), listed("owner=nobody"), listed("state=unknown")) == (
        [unknown],
        [waiting],
        [unknown],
    )
    assert listed("state=long") == listed("entity=DE01") == []
    world.clock.advance(minutes=61)
    assert listed("state=long") == [waiting]
    assert "Note: Asked the ERP team." in browser.get(unknown.get_absolute_url()).text


def test_a_form_cannot_send_the_operator_to_another_site(world):
    url = f"{world.unknown().get_absolute_url()}look"
    assert (
        world.browser("operator").post(url, {"next": "https://example.com/"}).url == "/operations/"
    )


def test_the_export_keeps_text_as_text(world):
    world.unknown(number="=1+1")
    rows = b"".join(
        world.browser("operator").get("/operations/export.csv").streaming_content
    ).decode()
    assert "8100.00" in rows and "1+1" in rows
    assert ",=1+1" not in rows and ',"=1+1' not in rows


def test_the_dashboards_queries_do_not_grow_with_its_rows(world, django_assert_max_num_queries):
    browser = world.browser("operator")
    world.unknown()
    with django_assert_max_num_queries(60) as one:
        browser.get("/operations/")
    for n in range(1, 6):
        world.stock(f"P{n}")
        world.unknown("lose_request", f"N{n}", str(n), order=f"P{n}")
        world.erp.enter_bill("US01", by_hand(f"X{n}", write_key="K"))
    world.scan()
    with django_assert_max_num_queries(len(one)):
        assert len(browser.get("/operations/").context["page"]) == 6


def test_a_clerk_credits_a_bill_from_its_case(world):
    original, browser = world.confirmed(), world.browser("clerk")
    url = f"/cases/{original.case_id}/credit"
    sheet = browser.get(url).context["sheet"]
    [line] = sheet.lines
    typed = sheet.header.typed | {f"lines-0-{name}": value for name, value in line.typed.items()}
    browser.post(
        url, typed | {"lines-0-origin": "0", "invoice": "CN1", "date": "2026-09-09", "propose": ""}
    )
    note = world.approve(Case.objects.get(kind="credit_note").latest())
    world.work()
    assert (world.outcome(note), Operation.objects.get(pk=original.pk).state) == (
        ("confirmed", 1, 2),
        "voided",
    )
