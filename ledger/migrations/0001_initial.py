import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("step", models.CharField(max_length=10)),
                ("presumed", models.BooleanField(default=False)),
                ("billed", models.JSONField(default=list)),
                ("claimed_at", models.DateTimeField()),
                ("deadline", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Entity",
            fields=[
                ("code", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("name", models.CharField(blank=True, max_length=200)),
                (
                    "mode",
                    models.CharField(
                        choices=[("shadow", "Shadow"), ("live", "Live"), ("paused", "Paused")],
                        default="shadow",
                        max_length=10,
                    ),
                ),
                ("policy_version", models.PositiveIntegerField(default=0)),
                ("alert_minutes", models.PositiveIntegerField(default=60)),
                (
                    "paused_from",
                    models.CharField(
                        blank=True,
                        choices=[("shadow", "Shadow"), ("live", "Live"), ("paused", "Paused")],
                        max_length=10,
                    ),
                ),
                ("restored_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["code"],
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("part", models.CharField(max_length=8)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Destination",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("version", models.PositiveIntegerField()),
                ("data", models.JSONField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("name"), models.F("version"), name="destination_version"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "entity",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="watch",
                        serialize=False,
                        to="ledger.entity",
                    ),
                ),
                ("read_to", models.DateTimeField()),
                ("deep_to", models.DateTimeField()),
                ("tried_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name="entity",
            name="destination",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="entities",
                to="ledger.destination",
            ),
        ),
        migrations.AddField(
            model_name="entity",
            name="operator",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(db_index=True, max_length=64)),
                ("reason", models.TextField(blank=True)),
                ("shadow", models.BooleanField()),
                ("approved_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("signature", models.CharField(max_length=80)),
                (
                    "approver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.entity",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("chain", models.CharField(max_length=64)),
                ("number", models.PositiveBigIntegerField()),
                ("at", models.DateTimeField()),
                ("actor", models.CharField(max_length=200)),
                ("name", models.CharField(max_length=64)),
                ("case_id", models.UUIDField(db_index=True, null=True)),
                ("data", models.JSONField()),
                ("signature", models.CharField(max_length=80)),
            ],
            options={
                "indexes": [models.Index(models.F("chain"), models.F("id"), name="event_order")],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("chain"), models.F("number"), name="event_number"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Operation",
            fields=[
                ("vendor", models.CharField(max_length=255)),
                ("kind", models.CharField(max_length=20)),
                ("invoice", models.CharField(max_length=100)),
                ("loose_number", models.CharField(max_length=64)),
                ("currency", models.CharField(max_length=3)),
                ("date", models.DateField()),
                ("total", models.BigIntegerField()),
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("case_id", models.UUIDField(db_index=True)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("stored_command", models.JSONField()),
                ("business_key", models.CharField(max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("ready", "ready"),
                            ("dispatching", "dispatching"),
                            ("unknown", "unknown"),
                            ("drafted", "drafted"),
                            ("confirmed", "confirmed"),
                            ("mismatched", "mismatched"),
                            ("accepted", "accepted"),
                            ("rejected", "rejected"),
                            ("blocked", "blocked"),
                            ("cancelled", "cancelled"),
                            ("not_applied", "not_applied"),
                            ("late", "late"),
                            ("voided", "voided"),
                        ],
                        max_length=12,
                    ),
                ),
                ("cause", models.CharField(blank=True, max_length=32)),
                ("detail", models.TextField(blank=True)),
                ("attempt_count", models.PositiveIntegerField(default=0)),
                ("write_key", models.CharField(blank=True, max_length=32)),
                ("erp_id", models.TextField(blank=True)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                (
                    "wish",
                    models.CharField(
                        blank=True, choices=[("send", "Send"), ("discard", "Discard")], max_length=8
                    ),
                ),
                ("cancel_wished", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                ("changed_at", models.DateTimeField()),
                ("doubted_at", models.DateTimeField(null=True)),
                ("reconciled_at", models.DateTimeField(null=True)),
                ("alerted_at", models.DateTimeField(null=True)),
                ("looked_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("woken_at", models.DateTimeField(null=True)),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="operations",
                        to="ledger.entity",
                    ),
                ),
                (
                    "original",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="undone_by",
                        to="ledger.operation",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Observation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("data", models.JSONField()),
                (
                    "attempt",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.attempt",
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="observations",
                        to="ledger.operation",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Breach",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("late", "Late"),
                            ("second_bill", "Second Bill"),
                            ("differs", "Differs"),
                            ("unapproved", "Unapproved"),
                        ],
                        max_length=12,
                    ),
                ),
                ("erp_id", models.TextField()),
                ("with_state", models.BooleanField()),
                ("detail", models.TextField()),
                ("found_at", models.DateTimeField()),
                ("alerted_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="breaches",
                        to="ledger.entity",
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="breaches",
                        to="ledger.operation",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="operation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="attempts",
                to="ledger.operation",
            ),
        ),
        migrations.CreateModel(
            name="OperationOrder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("order", models.CharField(db_index=True, max_length=255)),
                (
                    "operation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="orders",
                        to="ledger.operation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("rules", models.JSONField()),
                ("author", models.CharField(max_length=200)),
                ("reason", models.TextField()),
                ("decided_at", models.DateTimeField()),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="policies",
                        to="ledger.entity",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("destination", models.CharField(max_length=64)),
                ("lane", models.CharField(max_length=8)),
                ("number", models.PositiveSmallIntegerField()),
                ("holder", models.CharField(blank=True, max_length=300)),
                ("operation", models.UUIDField(null=True)),
                ("held_until", models.DateTimeField()),
                ("rests_until", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("destination"),
                        models.F("lane"),
                        models.F("number"),
                        name="one_slot",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("hashed", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(null=True)),
                ("entities", models.ManyToManyField(related_name="tokens", to="ledger.entity")),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("clerk", "Clerk"),
                            ("reviewer", "Reviewer"),
                            ("operator", "Operator"),
                            ("auditor", "Auditor"),
                            ("admin", "Admin"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "entity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="grants",
                        to="ledger.entity",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="grants",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("user"), models.F("entity"), models.F("role"), name="one_grant"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                models.F("due_at"),
                condition=models.Q(("due_at__isnull", False)),
                name="operation_due",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                models.F("entity"),
                models.F("state"),
                models.F("created_at"),
                name="operation_state",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                models.F("entity"),
                models.F("vendor"),
                models.F("loose_number"),
                name="operation_number",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                models.F("entity"), models.F("vendor"), models.F("date"), name="operation_date"
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                models.F("entity"), models.F("changed_at"), name="operation_changed"
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(models.F("erp_id"), name="operation_bill"),
        ),
        migrations.AddConstraint(
            model_name="operation",
            constraint=models.UniqueConstraint(
                models.F("business_key"),
                condition=models.Q(
                    (
                        "state__in",
                        [
                            "accepted",
                            "confirmed",
                            "dispatching",
                            "drafted",
                            "mismatched",
                            "ready",
                            "unknown",
                        ],
                    )
                ),
                name="one_holder_of_a_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="operation",
            constraint=models.UniqueConstraint(
                models.F("case_id"),
                condition=models.Q(
                    (
                        "state__in",
                        [
                            "accepted",
                            "confirmed",
                            "dispatching",
                            "drafted",
                            "mismatched",
                            "ready",
                            "unknown",
                        ],
                    )
                ),
                name="one_holder_of_a_case",
            ),
        ),
        migrations.AddConstraint(
            model_name="operation",
            constraint=models.UniqueConstraint(
                models.F("entity"),
                models.F("erp_id"),
                condition=models.Q(
                    models.Q(("erp_id", ""), _negated=True),
                    models.Q(("state", "voided"), _negated=True),
                ),
                name="one_operation_for_a_bill",
            ),
        ),
        migrations.AddIndex(
            model_name="breach",
            index=models.Index(
                models.F("entity"),
                models.F("closed_at"),
                condition=models.Q(("closed_at", None)),
                name="breach_open",
            ),
        ),
        migrations.AddIndex(
            model_name="breach",
            index=models.Index(models.F("entity"), models.F("erp_id"), name="breach_bill"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                models.F("operation"), models.F("number"), name="attempt_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="policy",
            constraint=models.UniqueConstraint(
                models.F("entity"), models.F("version"), name="policy_version"
            ),
        ),
    ]
