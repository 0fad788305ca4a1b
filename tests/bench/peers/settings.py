"""What the harness has chosen for this run."""

import json
import os

_CHOSEN = json.loads(os.environ["BENCH_PEER"])

BOOKS, ERP, SERVER, TIMEOUT = (_CHOSEN[name] for name in ("books", "erp", "server", "timeout"))
TUNING = _CHOSEN["tuning"]
LOOK_FIRST, RETRY_SECONDS = _CHOSEN["retry"]["look_first"], _CHOSEN["retry"]["seconds"]
MAX_ATTEMPTS = 20
