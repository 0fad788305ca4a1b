"""Users and their grants. Callers hold the locks of the entities concerned."""

from collections.abc import Set

from django.contrib.auth.models import User

from ledger import audit
from ledger.models import Grant


def create_user(username: str, actor: str) -> User:
    user = User.objects.create_user(username)  # with no usable password
    audit.record(audit.INSTALLATION, "user.created", actor, {"user": username})
    return user


def set_password(user: User, password: str, actor: str) -> None:
    if not user.check_password(password):  # a new hash would sign the user out
        user.set_password(password)
        user.save(update_fields=["password"])
        audit.record(audit.INSTALLATION, "user.password_set", actor, {"user": user.username})


def set_email(user: User, email: str, actor: str) -> None:
    if user.email != email:
        user.email = email
        user.save(update_fields=["email"])
        data = {"user": user.username, "email": email}
        audit.record(audit.INSTALLATION, "user.email_set", actor, data)


def set_active(user: User, active: bool, actor: str) -> None:
    if user.is_active != active:
        user.is_active = active
        user.save(update_fields=["is_active"])
        name = "user.activated" if active else "user.deactivated"
        for chain in {audit.INSTALLATION, *user.grants.values_list("entity", flat=True)}:
            audit.record(chain, name, actor, {"user": user.username})


def set_grants(user: User, wanted: Set[tuple[str, str]], actor: str) -> None:
    """`wanted` is every (entity, role) that the user is to hold."""
    held = set(user.grants.values_list("entity", "role"))
    for entity, role in sorted(held - wanted):
        user.grants.filter(entity=entity, role=role).delete()
        audit.record(entity, "grant.revoked", actor, {"user": user.username, "role": role})
    for entity, role in sorted(wanted - held):
        Grant.objects.create(user=user, entity_id=entity, role=role)
        audit.record(entity, "grant.given", actor, {"user": user.username, "role": role})
