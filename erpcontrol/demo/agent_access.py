"""How the scripted agent reaches the API: the demo hands its processes an address and a token."""

import os

from django.conf import settings
from django.contrib.auth.models import User

from ledger import access
from ledger.authority import tokens

ENTITY, TOKEN_NAME = "US01", "scripted-agent"
URL_ENV, TOKEN_ENV = "ERPCONTROL_DEMO_AGENT_URL", "ERPCONTROL_DEMO_AGENT_TOKEN"


def provide(url: str, actor: str) -> None:
    """Before the web process starts. A new token each time, so that no secret is kept on disk."""
    tokens.revoke(TOKEN_NAME, actor)
    _, secret = tokens.create(TOKEN_NAME, [ENTITY], None, actor)
    os.environ.update({URL_ENV: url, TOKEN_ENV: secret})


def provided() -> tuple[str, str]:
    return os.environ[URL_ENV], os.environ[TOKEN_ENV]


def offered_to(user: User) -> bool:
    """Only in the demo, and only to someone who may read what the agent reads."""
    in_demo = not settings.PRODUCTION and URL_ENV in os.environ and TOKEN_ENV in os.environ
    return in_demo and access.entities(user, *access.READS_CASES).filter(pk=ENTITY).exists()
