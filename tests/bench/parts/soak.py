"""One worker's memory over a long backlog; then `audit verify` on the ledger that it leaves."""

import time

import psutil

from tests.bench.books import Books
from tests.bench.erp import running_erp
from tests.bench.product import running_product
from tests.bench.systems import Tuning
from tests.bench.tables import show
from tests.bench.timing import timed_drain

BILLS, STRETCHES = 100_000, 10


def run(options):
    books = Books(options.bills or BILLS, options.entities or 1)
    tuning = Tuning(1, max_concurrency=256).overridden(options)
    print(f"erpcontrol: {books.count:,} bills, ERP at 0 ms. Approving them comes first")
    with running_erp(books, gated=True) as erp, running_product(books, erp, tuning) as product:
        gauge = Gauge(product, erp, books.count)
        print(f"  {timed_drain(product, erp, books.count, gauge.sample)}")
        assert product.states() == {"confirmed": books.count}, product.describe()
        show("The worker's resident memory", gauge.rows())
        product.kill()
        verified = _verify(product)
    return {"worker_mb": max(gauge.peaks.values()), **verified}


class Gauge:
    """The worker's peak memory in each stretch of the backlog, and when the stretch began."""

    def __init__(self, product, erp, bills):
        self._product, self._erp, self._stretch = product, erp, bills / STRETCHES
        self.peaks, self._began, self._sampled = {}, {}, 0

    def sample(self):
        if (now := time.monotonic()) - self._sampled < 0.25:
            return
        stretch = min(int(self._erp.counts()["written"] / self._stretch), STRETCHES - 1)
        used = _megabytes(self._product.pids["worker"][0])
        self.peaks[stretch], self._sampled = max(used, self.peaks.get(stretch, 0)), now
        self._began.setdefault(stretch, now)

    def rows(self):
        ends = [*list(self._began.values())[1:], self._sampled]
        return [
            {
                "Up to bill": f"{(stretch + 1) * self._stretch:,.0f}",
                "Peak MB": peak,
                "Seconds": f"{end - self._began[stretch]:.1f}",
            }
            for (stretch, peak), end in zip(self.peaks.items(), ends, strict=True)
        ]


def _verify(product):
    began, peak = time.monotonic(), 0
    verifying = product.launch("audit", "verify")
    while verifying.poll() is None:
        peak = max(peak, _megabytes(verifying.pid))  # it stays a process until `poll` reaps it
        time.sleep(0.05)
    seconds = round(time.monotonic() - began, 1)
    assert verifying.returncode == 0, verifying.log.read_text()
    events = product.value("SELECT count(*) FROM ledger_event")
    show("audit verify", [{"Events": f"{events:,}", "Seconds": seconds, "Peak MB": peak}])
    return {"verify_seconds": seconds, "verify_mb": peak}


def _megabytes(pid):
    return round(psutil.Process(pid).memory_info().rss / 1e6)
