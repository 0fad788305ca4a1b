"""The readers that can be compared. Each is given the same file, as the same pages."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from ledger.refusals import Refusal
from reviews import layout
from reviews.readers import credits
from reviews.readers.reading import Reading

BUILTIN = "builtin"
LAYOUT = "layout"
MODEL = "model:"


@dataclass(frozen=True)
class Budget:
    """For each file, and the same for every reader."""

    seconds: float
    tokens: int


@dataclass(frozen=True)
class Answer:
    reading: Reading
    discarded: int = 0
    forbidden_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Contender:
    name: str
    answer: Callable[[Reading], Answer]  # is handed the product's own reading, for its pages

    @property
    def needs_pages(self) -> bool:
        return self.name != BUILTIN

    def within(self, seconds: float, read: Reading) -> Answer:
        """Raises `TimeoutError`. A late call is abandoned, and does not hold up the exit."""
        future: Future[Answer] = Future()

        def work() -> None:
            try:
                future.set_result(self.answer(read))
            except Exception as error:  # noqa: BLE001  # raised again by `result`
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future.result(seconds)


def named(name: str, budget: Budget) -> Contender:
    if name == BUILTIN:
        return Contender(name, Answer)
    if name == LAYOUT:
        return Contender(name, lambda read: Answer(credits.made_positive(layout.read(read.pages))))
    if name.startswith(MODEL):
        return _model(name, budget)
    raise Refusal(f"There is no reader “{name}”. Choose {BUILTIN}, {LAYOUT} or {MODEL}openai:NAME.")


def _model(name: str, budget: Budget) -> Contender:
    from reviews.ai import asking, choice, extracting

    asking.require_installed()
    model = name.removeprefix(MODEL)
    choice.named(model)  # a slip in the name is refused now, not once for every file

    def answer(read: Reading) -> Answer:
        got = extracting.extract(read.pages, model, budget.tokens)
        reading = credits.made_positive(got.reading)
        return Answer(
            reading, got.discarded, got.forbidden_calls, got.input_tokens, got.output_tokens
        )

    return Contender(name, answer)
