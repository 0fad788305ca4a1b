"""What a second worker adds against a slow ERP, and how much of the time an entity is locked.

A "host" here is a worker process with a name of its own, on this machine and sharing its cores.
"""

from dataclasses import replace
from statistics import mean, median

from tests.bench.books import Books
from tests.bench.erp import running_erp
from tests.bench.parts.drain import drain
from tests.bench.product import running_product
from tests.bench.systems import tuning_for
from tests.bench.tables import show, spread
from tests.bench.timing import timed_drain

BILLS, MANY_ENTITIES, SLOW_MS = 2000, 20, 200
# A foreign key's check locks the row too, but more weakly, and keeps nobody waiting.
LOCKED = """SELECT count(*) FROM pgrowlocks('ledger_entity')
            WHERE modes && ARRAY['For No Key Update', 'No Key Update']"""


def run(options):
    bills, repeats = options.bills or BILLS, range(options.repeats or 3)
    return _workers(bills, repeats, options) | _entities(bills, repeats, options)


def _workers(bills, repeats, options):
    rates = {1: [], 2: []}
    for _ in repeats:
        for count, runs in rates.items():
            print(f"erpcontrol: {bills:,} bills, ERP at {SLOW_MS} ms, worker processes: {count}")
            tuning = replace(tuning_for("erpcontrol", SLOW_MS, options), processes=count)
            result = drain("erpcontrol", Books(bills), tuning, SLOW_MS)
            print(f"  {result}")
            runs.append(result.rate)
    rows = [{"Worker processes": n, "Bills/s": spread(runs, 1)} for n, runs in rates.items()]
    show(f"Workers on this one machine, with an ERP that takes {SLOW_MS} ms", rows)
    return {"second_worker": round(median(rates[2]) / median(rates[1]), 2)}


def _entities(bills, repeats, options):
    runs = {1: [], options.entities or MANY_ENTITIES: []}
    for _ in repeats:
        for count, results in runs.items():
            print(f"erpcontrol: {bills:,} bills, ERP at 0 ms, entities: {count}")
            results.append(_locking(Books(bills, count), tuning_for("erpcontrol", 0, options)))
    rows = [
        {
            "Entities": count,
            "Bills/s": spread((rate for rate, _ in results), 1),
            "Locked, ms a bill": spread((held for _, held in results), 2),
            "Each locked, % of the time": spread(r * held / 10 / count for r, held in results),
        }
        for count, results in runs.items()
    ]
    show("The entity lock, with an ERP that answers at once", rows)
    return {"locked_ms": round(median(held for _, held in runs[1]), 2)}


def _locking(books, tuning):
    """Bills a second, and the milliseconds for which an entity is locked for each, by sampling."""
    with running_erp(books, gated=True) as erp, running_product(books, erp, tuning) as product:
        product.database.execute("CREATE EXTENSION pgrowlocks")
        locked = []
        result = timed_drain(
            product, erp, books.count, lambda: locked.append(product.value(LOCKED))
        )
        product.check(books.count)
    print(f"  {result}")
    return result.rate, mean(locked) * 1000 / result.rate
