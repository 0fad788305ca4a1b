import pytest
from django.test import Client

from ledger.models import Event


class Agent:
    """A program with a token. Paths are under /api/v1."""

    def __init__(self, secret):
        self.client = Client(headers={"Authorization": f"Bearer {secret}"})

    def get(self, path, **query):
        return self.client.get(f"/api/v1{path}", query)

    def post(self, path, body=None, key=None, **more):
        headers = {} if key is None else {"Idempotency-Key": key}
        more = {"content_type": "application/json"} | more
        return self.client.post(f"/api/v1{path}", body, headers=headers, **more)

    def case(self, proposal, **query):
        return self.get(f"/cases/{proposal.case_id}", **query).json()

    def all_of(self, path, **query):
        page = self.get(path, **query).json()
        cursor = page["next_cursor"]
        return page["items"] + (self.all_of(path, **query | {"cursor": cursor}) if cursor else [])


def attempts():
    """Those that the audit trail holds against tokens."""
    refused = Event.objects.filter(name="token.refused").order_by("pk")
    return [event.data["attempted"] for event in refused]


@pytest.fixture
def agent(world):
    return Agent(world.secret)
