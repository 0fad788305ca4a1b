"""The JSON API. A token can propose and read; no route approves, resolves or resends.

Each route is a plain function of a request that has `auth`. It audits its own refusals and keeps
its own limits, so another way in may call it directly.
"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI

from erpcontrol.api import cases, changes, correspondence, documents, lookups, problems, proposals
from erpcontrol.api.bearer import Bearer
from erpcontrol.api.idempotency import REPLAYED


class Api(NinjaAPI):
    def create_response(self, request: HttpRequest, data: Any, **options: Any) -> HttpResponse:
        response = super().create_response(request, data, **options)
        if REPLAYED in vars(request):
            response[REPLAYED] = "true"
        return response


api = Api(
    title="erpcontrol", version="1", auth=Bearer(), parser=problems.StrictJson(), docs_url=None
)
api.add_router("", lookups.router)
api.add_router("", correspondence.router)
api.add_router("", proposals.router)
api.add_router("/documents", documents.router)
api.add_router("/cases", cases.router)
api.add_router("/cases", changes.router)
problems.install(api)
