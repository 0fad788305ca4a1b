"""Connected in `reviews.apps`, so that every change of a policy meets its acceptance cases."""

from ledger.models import Entity
from ledger.policy import Rules
from reviews.policies import acceptance


def keep_acceptance_cases(entity: Entity, rules: Rules, **_: object) -> None:
    acceptance.require_kept(entity, rules)
