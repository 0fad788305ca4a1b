"""The JSON API. A token can propose and read; no route approves."""

from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.security import HttpBearer

from erpcontrol.api import problems, proposals
from ledger.authority import tokens
from ledger.models import Token


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return tokens.find(token)


# No docs page: ninja's loads its scripts from another host.
api = NinjaAPI(
    title="erpcontrol", version="1", auth=Bearer(), parser=problems.StrictJson(), docs_url=None
)
api.add_router("/proposals", proposals.router)
problems.install(api)
