"""A set-up file: destinations, entities and users, applied whole or not at all."""

import os
from typing import Annotated, Any

from django.contrib.auth.models import User
from django.db import transaction
from pydantic import BeforeValidator, Field

from ledger import audit
from ledger.authority import entities, modes, people
from ledger.erp import adapters
from ledger.erp.port import Settings
from ledger.models import Entity, Mode, Role
from ledger.policy import Rules
from ledger.refusals import Refusal
from ledger.values import Value

REASON = "Set with `erpcontrol apply`."


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _settings(value: Any) -> Any:
    return adapters.parse_settings(value) if isinstance(value, dict) else value


Code = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=64)]
Username = Annotated[str, Field(pattern=r"^[\w.@+-]+$", max_length=150)]


class EntitySetup(Value):
    destination: Code
    name: Annotated[str, Field(max_length=200)] | None = None
    mode: Annotated[Mode, BeforeValidator(_lower)] = Mode.SHADOW
    policy: Rules = Rules()
    reason: str = REASON  # for the policy and the mode
    operator: Username | None = None
    alert_minutes: Annotated[int, Field(ge=1, le=60 * 24 * 30)] = 60


class GrantSetup(Value):
    role: Annotated[Role, BeforeValidator(_lower)]
    entity: Code


class UserSetup(Value):
    """What is left out stays as it is."""

    password_env: str | None = None
    email: Annotated[str, Field(pattern=r"^([^@\s]+@[^@\s]+)?$", max_length=254)] | None = None
    active: bool | None = None
    grants: list[GrantSetup] | None = None


class Setup(Value):
    destinations: dict[Code, Annotated[Settings, BeforeValidator(_settings)]] = {}
    entities: dict[Code, EntitySetup] = {}
    users: dict[Username, UserSetup] = {}


@transaction.atomic
def apply(setup: Setup, actor: str) -> None:
    list(Entity.objects.select_for_update(no_key=True))  # every lock, in the order of their codes
    for name, settings in setup.destinations.items():
        entities.save_destination(name, settings, actor)
    for code, wanted in setup.entities.items():
        _entity(code, wanted, actor)
    for username, person in setup.users.items():
        _user(username, person, actor)
    for entity in Entity.objects.all():
        if entity.code in setup.entities:
            _operator(entity, setup.entities[entity.code].operator, actor)
        entities.hand_out_orphans(entity, actor)


def _entity(code: str, wanted: EntitySetup, actor: str) -> None:
    destination = entities.current_destination(wanted.destination)
    if destination is None:
        raise Refusal(f"entities.{code}: there is no destination {wanted.destination}.")
    entity = Entity.objects.filter(pk=code).first()
    entity = entity or entities.create_entity(code, destination, actor)
    entities.set_destination(entity, destination, actor)
    entities.set_policy(entity, wanted.policy, actor, wanted.reason)
    entities.set_alert_minutes(entity, wanted.alert_minutes, actor)
    if wanted.name is not None:
        entities.set_name(entity, wanted.name, actor)
    if wanted.mode == Mode.LIVE != entity.mode:
        audit.record(code, "entity.contract_overridden", actor, {"reason": wanted.reason})
    modes.set_mode(entity, wanted.mode, actor, wanted.reason)


def _user(username: str, wanted: UserSetup, actor: str) -> None:
    user = User.objects.filter(username=username).first() or people.create_user(username, actor)
    if wanted.password_env:
        if not (password := os.environ.get(wanted.password_env)):
            raise Refusal(f"users.{username}: the variable {wanted.password_env} is not set.")
        people.set_password(user, password, actor)
    if wanted.email is not None:
        people.set_email(user, wanted.email, actor)
    if wanted.active is not None:
        people.set_active(user, wanted.active, actor)
    if wanted.grants is not None:
        for grant in wanted.grants:
            if not Entity.objects.filter(pk=grant.entity).exists():
                raise Refusal(f"users.{username}: there is no entity {grant.entity}.")
        people.set_grants(user, {(g.entity, g.role.value) for g in wanted.grants}, actor)


def _operator(entity: Entity, username: str | None, actor: str) -> None:
    grant = entity.grants.filter(role=Role.OPERATOR, user__username=username or "").first()
    if username and grant is None:
        raise Refusal(f"entities.{entity}: {username} is not an operator there.")
    entities.set_operator(entity, grant.user if grant else None, actor)
