from django.db import migrations

from ledger.indexes import trigrams
from reviews.auditing.indexed import EVENT_TEXT


class Migration(migrations.Migration):
    dependencies = [("reviews", "0014_what_cases_left")]
    operations = [
        trigrams("case_search", "reviews_case", "searchable"),
        trigrams("case_search_formerly", "reviews_case", "UPPER(formerly)"),
        trigrams("case_search_findings", "reviews_case", "UPPER(codes::text)"),
        trigrams("event_search", "ledger_event", EVENT_TEXT),
    ]
