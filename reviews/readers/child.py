"""The process that `isolated` starts: a file on standard input, the answer on standard output."""

import json
import os
import sys

from reviews.readers import caps
from reviews.readers.reading import NotReadable

REFUSED = 3
OUT_OF_MEMORY = 4


def main(job: str) -> int:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what a library prints must not end up in the answer
        try:
            answer.write(_done(json.loads(job)))
        except NotReadable as refusal:
            answer.write(str(refusal).encode(errors="replace"))
            return REFUSED
        except MemoryError:
            return OUT_OF_MEMORY
    return 0


def _done(job: dict[str, list[int]]) -> bytes:
    caps.impose(caps.Caps(*job["caps"]))
    content = sys.stdin.buffer.read()
    if "picture" in job:
        from reviews.layout.pages import picture

        return picture(content, *job["picture"])
    if "message" in job:
        from reviews.readers.messages import parse

        return json.dumps(parse(content).as_json()).encode()
    from reviews.readers import formats, stored

    reading = formats.read(content, lambda: caps.impose(caps.Caps(*job["ocr_caps"])))
    return json.dumps(stored.as_json(reading)).encode()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
