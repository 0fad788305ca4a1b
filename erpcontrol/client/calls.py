import re
from collections.abc import Mapping
from contextlib import suppress
from math import ceil
from time import monotonic
from typing import Any, Self
from uuid import UUID, uuid4

import httpx

from erpcontrol.client import retrying
from erpcontrol.client.errors import NoAnswer
from erpcontrol.client.invoice import Invoice, as_json
from erpcontrol.client.replies import Proposal

POLL_SECONDS = 20  # under the idle limit of common proxies


class Client:
    """`url` is where reviewers sign in. `timeout` is for one attempt, in seconds."""

    def __init__(
        self,
        url: str,
        token: str,
        *,
        timeout: float = 70,  # proposing may read the ERP for a minute
        retries: int = 5,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.url, self._timeout, self._retries = _address(url), timeout, retries
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": _bearer(token)},
            timeout=timeout,
            transport=transport,
        )

    def propose(self, invoice: Invoice | Mapping[str, object]) -> Proposal:
        """The same content again, at any later time, gives the same proposal."""
        return Proposal.model_validate(self.request("POST", "/proposals", json=invoice))

    def get(self, id: UUID | str) -> Proposal:
        return Proposal.model_validate(self.request("GET", f"/proposals/{UUID(str(id))}"))

    def wait(self, proposal: Proposal | UUID | str, timeout: float = 300) -> Proposal:
        """The newest proposal of its case, once that is settled or `timeout` seconds have passed.

        Running out of time is no error: it gives the last that was read, with `settled` false.
        """
        deadline = monotonic() + timeout
        case = (proposal if isinstance(proposal, Proposal) else self.get(proposal)).case
        now = self._poll(case, deadline)
        with suppress(NoAnswer):  # it tried for as long as it could
            while not now.settled and (left := deadline - monotonic()) > 0:
                seconds = ceil(min(left, POLL_SECONDS))
                now = self._poll(case, deadline, since=now.version, wait=seconds)
        return now

    def _poll(self, case: UUID, deadline: float, **query: str | int) -> Proposal:
        patience = int(query.get("wait", 0)) + min(self._timeout, POLL_SECONDS)
        request = self._http.build_request("GET", f"/cases/{case}", params=query, timeout=patience)
        return Proposal.model_validate(retrying.call(self._http, request, deadline=deadline))

    def request(
        self,
        method: str,
        path: str,
        params: Mapping[str, Any] | None = None,
        json: Mapping[str, object] | None = None,
    ) -> Any:
        """Calls any route under /api/v1, such as "/vendors", and returns the parsed reply."""
        if httpx.URL(path).is_absolute_url:  # httpx would send the token there
            raise ValueError('Give a path under /api/v1, such as "/vendors", not an address.')
        query = {name: value for name, value in (params or {}).items() if value is not None}
        request = self._http.build_request(method, path, params=query or None, json=as_json(json))
        if request.method != "GET":  # so that a retry gets the first attempt's own result
            request.headers["Idempotency-Key"] = str(uuid4())
        return retrying.call(self._http, request, self._retries)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"


# Neither error quotes its argument: if the two were swapped, it would be the token.
def _address(url: str) -> str:
    if not re.fullmatch(r"https?://[^/\s@?#]+(/[^\s?#]*)?", url := url.strip(), re.IGNORECASE):
        raise ValueError('url must be the server\'s address, such as "http://127.0.0.1:8000".')
    return url.rstrip("/").removesuffix("/api/v1")


def _bearer(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise ValueError("token must be the one word that `erpcontrol token create` printed.")
    return f"Bearer {token}"
