from django.apps import AppConfig


class ReviewsConfig(AppConfig):
    name = "reviews"

    def ready(self) -> None:
        from ledger.resolving.found import late_confirmed
        from reviews.revisions import return_to

        late_confirmed.connect(return_to)
