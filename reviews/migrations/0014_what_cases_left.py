from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Exists, OuterRef

from reviews.models.cases import former_names

NOT_WRITTEN = ["blocked", "cancelled", "not_applied", "rejected", "voided"]


def fill(apps: StateApps, _: object) -> None:
    """What `Case.save` keeps up from now on."""
    Case, Operation = apps.get_model("reviews", "Case"), apps.get_model("ledger", "Operation")
    standing = Exists(Case.objects.filter(operation=OuterRef("pk")))
    Operation.objects.filter(~standing, state__in=NOT_WRITTEN).update(superseded=True)
    for case in Case.objects.filter(proposals__revision=2).only("invoice", "vendor").iterator():
        if names := former_names(case.proposals.all(), case.invoice, case.vendor):
            Case.objects.filter(pk=case.pk).update(formerly=names)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0006_indexes"), ("reviews", "0013_indexes")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
