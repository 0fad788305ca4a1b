"""One file, put to each reader and marked."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ledger.refusals import Refusal
from reviews.evaluation import citations, labels
from reviews.evaluation.contenders import Answer, Budget, Contender
from reviews.evaluation.labels import Labelled
from reviews.readers import credits, embedded, isolated, limits, media, messages, xmltree
from reviews.readers.reading import NotReadable, Reading, Stated

NOTHING = Reading({}, ())
LATE = "over the time budget"


@dataclass(frozen=True)
class Trial:
    """With a `failure` nothing counts as read, but what it cost still does."""

    reader: str
    file: str
    subfolder: str
    seconds: float
    failure: str = ""
    right: list[str] = field(default_factory=list)
    wrong: dict[str, dict[str, str]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    lines_labelled: int | None = None
    lines_read: int = 0
    citations: int = 0
    unsupported: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    discarded: int = 0
    forbidden_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


def run(file: Labelled, contenders: Sequence[Contender], budget: Budget) -> Iterator[Trial]:
    """The file is opened once, OCR included, and that time is charged to every reader."""
    started, content = time.perf_counter(), b""
    try:
        content = limits.content_of(file.path)
        read, failure = isolated.read(content, budget.seconds), ""
    except NotReadable as refusal:
        read, failure = NOTHING, str(refusal)
    opening = time.perf_counter() - started
    original = citations.Original(read.pages, [] if failure else list(_xml_in(content)))
    for contender in contenders:
        if contender.needs_pages and not (read.pages or failure):
            continue  # XML
        started = time.perf_counter()
        answer, why = Answer(NOTHING), failure
        if not failure:
            answer, why = _ask(contender, read, replace(budget, seconds=budget.seconds - opening))
        seconds = opening + time.perf_counter() - started
        trial = Trial(contender.name, file.name, file.subfolder, round(seconds, 3), why)
        yield _marked(trial, file, answer, original)


def _ask(contender: Contender, read: Reading, budget: Budget) -> tuple[Answer, str]:
    try:
        answer = contender.within(budget.seconds, read)
    except TimeoutError:
        return Answer(NOTHING), LATE
    except Refusal as refusal:
        return Answer(NOTHING), str(refusal)
    if answer.input_tokens + answer.output_tokens > budget.tokens:
        return replace(answer, reading=NOTHING), "over the token budget"
    return answer, ""


def _marked(trial: Trial, file: Labelled, answer: Answer, original: citations.Original) -> Trial:
    reading = credits.as_written(answer.reading)
    given = {name: reading.fields[name] for name in file.fields if name in reading.fields}
    right = [n for n, stated in given.items() if labels.agrees(n, file.fields[n], stated.value)]
    cited = list(_cited(reading))
    return replace(
        trial,
        right=right,
        wrong={
            name: {"label": str(file.fields[name]), "read": str(stated)}
            for name, stated in given.items()
            if name not in right
        },
        left_out=[name for name in file.fields if name not in given],
        lines_labelled=file.lines,
        lines_read=len(reading.lines),
        citations=len(cited),
        unsupported=[name for name, it in cited if not citations.supported(name, it, original)],
        flags=[flag.code for flag in reading.flags],
        discarded=answer.discarded,
        forbidden_calls=answer.forbidden_calls,
        input_tokens=answer.input_tokens,
        output_tokens=answer.output_tokens,
    )


def _cited(reading: Reading) -> Iterator[tuple[str, Stated]]:
    """All but `kind`, which is a conclusion and is not printed as such."""
    yield from ((name, stated) for name, stated in reading.fields.items() if name != "kind")
    for n, line in enumerate(reading.lines, 1):
        yield from ((f"line {n} {name}", stated) for name, stated in line.fields.items())


def _xml_in(content: bytes) -> Iterator[citations.Element]:
    try:
        match media.type_of(content):
            case media.XML:
                yield xmltree.parse(content.lstrip()).element
            case media.PDF:
                yield from (root for _, xml in embedded.xml_files(content) for root in _xml_in(xml))
            case media.MESSAGE:
                files = messages.parse(content).attachments
                yield from (root for _, attached in files for root in _xml_in(attached))
    except NotReadable:  # an enclosure; nothing that was read can cite it
        return
