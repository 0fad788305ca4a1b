"""A worker process that meets its rival just before each claim.

It calls `dispatch` itself, because `sweep.advance` drops a doubled message before any claim.
"""

import os


def race(environ, operations, barrier, results):
    """Puts on `results` the operations that this process got to send."""
    os.environ.clear()
    os.environ.update(environ, DJANGO_SETTINGS_MODULE="erpcontrol.settings")

    import django

    django.setup()

    from ledger.models import Operation
    from ledger.writing import claim
    from ledger.writing.dispatch import dispatch

    real_claim, won = claim.claim, []

    def claim_together(operation, turn, reads):
        barrier.wait()  # both have now seen it ready, and found no bill in the ERP
        if attempt := real_claim(operation, turn, reads):
            won.append(str(operation.id))
        return attempt

    claim.claim = claim_together
    for operation in operations:
        dispatch(Operation.objects.get(pk=operation))
    results.put(won)
