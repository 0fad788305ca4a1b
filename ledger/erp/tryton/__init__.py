"""The `tryton` destination: Tryton 8.2 with its purchase module, over JSON-RPC."""

from ledger.erp.port import Adapter
from ledger.erp.tryton.reader import TrytonReader
from ledger.erp.tryton.settings import TrytonSettings
from ledger.erp.tryton.writer import TrytonWriter

adapter = Adapter(TrytonSettings, TrytonReader, TrytonWriter)
