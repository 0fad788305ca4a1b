import pytest

from erpcontrol import web
from erpcontrol.limits import threads
from erpcontrol.processes import WEB_THREADS


@pytest.fixture(autouse=True)
def shares(monkeypatch):
    for name in ("waiting", "reading_erp"):
        monkeypatch.setattr(threads, name, threads.Share(getattr(threads, name).size))


def test_the_shares_leave_threads_for_the_pages():
    by_default = threads.waiting.size, threads.reading_erp.size
    for count in (3, 4, 64, WEB_THREADS):
        threads.divide(count)
        assert 0 < threads.waiting.size + threads.reading_erp.size < count
    assert (threads.waiting.size, threads.reading_erp.size) == by_default


def test_the_web_server_shares_out_the_threads_that_it_is_given(monkeypatch):
    monkeypatch.setattr(web, "create_server", lambda *_, **__: None)
    monkeypatch.setattr(web.signal, "signal", lambda *_: None)
    web.Server(None, 8)
    assert (threads.waiting.size, threads.reading_erp.size) == (4, 2)


def test_a_waiter_holds_its_place_until_it_ends_however_it_ends():
    threads.waiting.size, asked = 1, []

    def another_waits():
        asked.append(True)
        return len(asked) > 1 and threads.wait_until(lambda: False, 60)

    with pytest.raises(threads.Busy):
        threads.wait_until(another_waits, 60)
    assert threads.wait_until(lambda: False, 0) is False


def test_a_turn_at_the_erp_is_given_back():
    threads.reading_erp.size = 1
    for _ in range(2):
        with threads.turn_at_the_erp(0), pytest.raises(threads.Busy), threads.turn_at_the_erp(0):
            pass
