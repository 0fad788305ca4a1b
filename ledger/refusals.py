"""Why an action was not done. The message is written for the person who asked."""


class Refusal(Exception):
    status = 422


class Forbidden(Refusal):
    status = 403


class Conflict(Refusal):
    """What the caller saw is no longer so."""

    status = 409


MAX_REASON = 4000


def typed_reason(text: str) -> str:
    """A person's words, fit to store and sign."""
    if len(text) > MAX_REASON:
        raise Refusal(f"That is {len(text):,} characters long; the limit is {MAX_REASON:,}.")
    return text.replace("\0", "").strip()
