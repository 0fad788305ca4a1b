from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0004_allows_model"),
    ]

    operations = [
        migrations.CreateModel(
            name="CountedHour",
            fields=[
                ("start", models.DateTimeField(primary_key=True, serialize=False)),
                ("counted_to", models.DateTimeField()),
                ("checked_at", models.DateTimeField()),
                ("counts", models.JSONField()),
            ],
        ),
    ]
