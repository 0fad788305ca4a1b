"""One call, sent until the server answers it. Every call to the API is safe to repeat."""

import random
from math import inf
from time import monotonic, sleep
from typing import Any

import httpx

from erpcontrol.client.errors import REFUSALS, NoAnswer, Refused
from erpcontrol.client.replies import Problem

FIRST_PAUSE = 0.5  # seconds, doubled each time
LONGEST_PAUSE = 8.0
LONGEST_WAIT = 120.0  # told to stay away for this long, it lets the caller decide

MAY_EXIST = (
    "It may have arrived, so the proposal or other change may exist. "
    "Calling again with the same content is safe."
)
NO_NEWS = "This says nothing about any bill. Calling again is safe."
EARLIER_DOUBT = "But an earlier attempt got no answer, so what it asked for may exist."


class Unanswered(Exception):
    """One attempt that settled nothing."""

    def __init__(self, why: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(why)
        self.status, self.retry_after = status, retry_after


def call(
    http: httpx.Client, request: httpx.Request, retries: float = inf, deadline: float = inf
) -> Any:
    """No attempt is made after `retries` more, or after `deadline` on the monotonic clock."""
    attempts, writes, in_doubt = 0, request.method != "GET", False
    while True:
        attempts += 1
        try:
            return _once(http, request)
        except Refused as refusal:
            if writes and in_doubt:  # say, a token revoked after the first attempt arrived
                refusal.next = f"{refusal.next} {EARLIER_DOUBT}".strip()
            raise
        except Unanswered as silence:
            in_doubt |= silence.status != 429
            left = deadline - monotonic()
            if attempts > retries or silence.retry_after >= min(left, LONGEST_WAIT):
                asked = f"{request.method} {request.url.copy_with(query=None)}"
                why = f"No answer to {asked} (attempt {attempts}: {silence})."
                raise NoAnswer(why, MAY_EXIST if writes else NO_NEWS) from None
            sleep(min(left, silence.retry_after + _pause(attempts)))


def _pause(attempts: int) -> float:
    # At random, so that agents that were turned away together do not come back together.
    longest = min(LONGEST_PAUSE, FIRST_PAUSE * 2.0 ** min(attempts - 1, 10))
    return random.uniform(longest / 2, longest)  # noqa: S311 (no secret)


def _once(http: httpx.Client, request: httpx.Request) -> Any:
    try:
        response = http.send(request, follow_redirects=False)
    except httpx.RequestError as error:
        raise Unanswered(f"{type(error).__name__} {error}".strip()) from None
    status = response.status_code
    still_running = status == 409 and "Retry-After" in response.headers  # an earlier attempt
    if status in {408, 429} or status >= 500 or still_running:
        why = f"{status}, {_problem(response).detail.rstrip('.')}"
        raise Unanswered(why, status, _retry_after(response))
    if not response.is_success:
        raise REFUSALS.get(status, Refused)(status, _problem(response))
    try:
        return response.json()
    except ValueError:
        raise Unanswered(f"{status}, but the body is not JSON") from None


def _problem(response: httpx.Response) -> Problem:
    if response.has_redirect_location:  # a redirect can turn a POST into a GET, or lead anywhere
        place = response.headers["Location"]
        return Problem(detail=f"Redirected to {place}, and not followed. Check the address.")
    try:
        return Problem.model_validate_json(response.content)
    except ValueError:
        return Problem(detail=f"{response.reason_phrase}, in a reply that is not the API's.")


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0  # erpcontrol never sends the date form
