"""One call, sent until the server answers it. Every call to the API is safe to repeat."""

import random
from time import sleep
from typing import Any

import httpx

from erpcontrol.client.errors import REFUSALS, NoAnswer, Refused
from erpcontrol.client.replies import Problem

FIRST_PAUSE = 0.5  # seconds, doubled each time
LONGEST_PAUSE = 8.0
LONGEST_RETRY_AFTER = 60.0  # past this the caller decides whether to wait


class Unanswered(Exception):
    """One attempt that settled nothing."""

    def __init__(self, why: str, retry_after: float = 0) -> None:
        super().__init__(why)
        self.retry_after = retry_after


def call(http: httpx.Client, request: httpx.Request, retries: int) -> Any:
    attempts = 0
    while True:
        attempts += 1
        try:
            return _once(http, request)
        except Unanswered as silence:
            if attempts > retries or silence.retry_after > LONGEST_RETRY_AFTER:
                asked = f"{request.method} {request.url.copy_with(query=None)}"
                raise NoAnswer(f"No answer to {asked} (attempt {attempts}: {silence}).") from None
            sleep(silence.retry_after + _pause(attempts))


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
    if status in {408, 429} or status >= 500:
        raise Unanswered(f"{status}: {_problem(response).detail}", _retry_after(response))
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
