from django.apps import AppConfig
from django.db.models.signals import post_save


class ReviewsConfig(AppConfig):
    name = "reviews"

    def ready(self) -> None:
        """The ledger imports nothing from here, so it tells this floor of its changes by signal."""
        from ledger.authority.entities import access_changed, policy_proposed
        from ledger.resolving.found import late_confirmed
        from reviews.policies import receivers
        from reviews.revisions import return_to
        from reviews.workbench import owning, rechecking

        late_confirmed.connect(return_to)
        access_changed.connect(owning.return_to_pool)
        policy_proposed.connect(receivers.keep_acceptance_cases)
        post_save.connect(rechecking.entity_saved, "ledger.Entity")
