import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0004_allows_model"),
        ("reviews", "0011_withdrawn"),
    ]

    operations = [
        migrations.CreateModel(
            name="PurgeMark",
            fields=[
                (
                    "entity",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="ledger.entity",
                    ),
                ),
                ("reached", models.DateTimeField()),
            ],
        ),
    ]
