import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Case",
            fields=[
                ("vendor", models.CharField(max_length=255)),
                ("kind", models.CharField(max_length=20)),
                ("invoice", models.CharField(max_length=100)),
                ("loose_number", models.CharField(max_length=64)),
                ("currency", models.CharField(max_length=3)),
                ("date", models.DateField()),
                ("total", models.BigIntegerField()),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("revision", models.PositiveIntegerField(default=0)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                        ],
                        max_length=10,
                    ),
                ),
                ("verdict", models.CharField(max_length=10)),
                ("codes", models.JSONField(default=list)),
                ("vendor_name", models.TextField(blank=True)),
                ("due_date", models.DateField(null=True)),
                ("created_at", models.DateTimeField()),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cases",
                        to="ledger.entity",
                    ),
                ),
                (
                    "operation",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.operation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Document",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("sha256", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=255)),
                ("file", models.FileField(max_length=255, upload_to="")),
                ("uploaded_by", models.CharField(max_length=200)),
                ("uploaded_at", models.DateTimeField()),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="documents",
                        to="ledger.entity",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("revision", models.PositiveIntegerField()),
                ("invoice", models.JSONField()),
                ("content", models.CharField(db_index=True, max_length=64)),
                ("revises", models.CharField(blank=True, max_length=64)),
                ("stored_command", models.JSONField()),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("findings", models.JSONField()),
                ("rows", models.JSONField()),
                ("evidence", models.JSONField()),
                ("author", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField()),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="reviews.case",
                    ),
                ),
                (
                    "document",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="reviews.document",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rejection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                ("rejected_at", models.DateTimeField()),
                (
                    "proposal",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rejection",
                        to="reviews.proposal",
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                models.F("entity"), models.F("status"), models.F("created_at"), name="case_status"
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                models.F("entity"), models.F("vendor"), models.F("loose_number"), name="case_number"
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                models.F("entity"), models.F("vendor"), models.F("date"), name="case_date"
            ),
        ),
        migrations.AddConstraint(
            model_name="document",
            constraint=models.UniqueConstraint(
                models.F("entity"), models.F("sha256"), name="one_document_a_file"
            ),
        ),
        migrations.AddConstraint(
            model_name="proposal",
            constraint=models.UniqueConstraint(
                models.F("case"), models.F("revision"), name="proposal_revision"
            ),
        ),
    ]
