"""Time is the database's, so that hosts with different clocks agree on every deadline."""

import datetime as dt

from django.db import connection

_NOW = {
    "postgresql": "SELECT clock_timestamp()::text",  # now() would be the transaction's start
    "sqlite": "SELECT strftime('%Y-%m-%d %H:%M:%f+00', 'now')",
}


def now() -> dt.datetime:
    with connection.cursor() as cursor:
        cursor.execute(_NOW[connection.vendor])
        return dt.datetime.fromisoformat(cursor.fetchone()[0]).astimezone(dt.UTC)
