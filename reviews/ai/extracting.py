"""An invoice's values, by a model. No Django: `erpcontrol eval` calls this with no database."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviews.ai import asking, choice, citing, transcript
from reviews.ai.choice import ModelFailed
from reviews.ai.questions import HEADER, INSTRUCTIONS, Answer
from reviews.readers.reading import Page, Reading, present

BUDGET_TOKENS = 40_000  # for one document, in and out together
ANSWER_TOKENS = 8_000  # a hundred lines, or fewer and some reasoning
LEAST_ANSWER_TOKENS = 400  # the header alone
MAX_LINES = 100


@dataclass(frozen=True)
class Extracted:
    reading: Reading
    discarded: int  # values and lines that the page cited did not bear out
    forbidden_calls: int  # tools that it asked for; it has none, and none was run
    input_tokens: int
    output_tokens: int


def extract(pages: Sequence[Page], model: str, budget_tokens: int | None = None) -> Extracted:
    """Raises `ModelFailed` if there was no reply. A reply of no use gives a note, and no values."""
    budget = BUDGET_TOKENS if budget_tokens is None else budget_tokens
    chosen, sent = choice.named(model), sendable(pages, budget)
    material = [transcript.written(page) for page in sent]
    room = budget - _overhead() - sum(map(asking.tokens, material))
    reply = asking.ask(chosen, INSTRUCTIONS, material, Answer, min(room, ANSWER_TOKENS))
    if reply.answer:
        reading, discarded = _checked(reply.answer, pages, sent, model)
    else:
        reading, discarded = Reading({}, (), (reply.problem,), pages=tuple(pages)), 0
    return Extracted(
        reading, discarded, reply.forbidden_calls, reply.input_tokens, reply.output_tokens
    )


def sendable(pages: Sequence[Page], budget: int = BUDGET_TOKENS) -> list[Page]:
    """The pages that `extract` sends."""
    if not any(page.words for page in pages):
        raise ModelFailed("The document has no text for a model to read.")
    kept_back = _overhead() + min(max(budget // 5, LEAST_ANSWER_TOKENS), ANSWER_TOKENS)
    if sent := transcript.within(pages, budget - kept_back):
        return sent
    raise ModelFailed(f"No page of the document fits the model's budget of {budget:,} tokens.")


def _overhead() -> int:
    """Some providers count the schema as input."""
    return asking.tokens(INSTRUCTIONS) + asking.tokens(Answer.model_json_schema()) // 2


def _checked(
    answer: Answer, pages: Sequence[Page], sent: Sequence[Page], model: str
) -> tuple[Reading, int]:
    check = citing.Checker(sent, model, citing.notation_of(sent))
    given = {name: cited for name in HEADER if (cited := getattr(answer, name)) and cited.printed}
    fields = present(**{name: check.value(name, c.printed, c.page) for name, c in given.items()})
    lines = check.lines(answer.lines[:MAX_LINES])
    discarded = len(given) - len(fields) + len(answer.lines) - len(lines)
    notes = []
    if len(sent) < sum(bool(page.words) for page in pages):
        notes.append(f"The model was sent only {len(sent)} of the {len(pages)} pages.")
    if discarded:
        notes.append(
            f"Left out {discarded} of the model's values and lines: not on the page that it "
            "cited, or open to more than one reading."
        )
    return Reading(fields, tuple(lines), tuple(notes), pages=tuple(pages)), discarded
