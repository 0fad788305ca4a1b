"""How much of a document is read. Past these, a file is refused before the costly work."""

from reviews.readers.reading import NotReadable

MAX_PAGES = 500
MAX_OCR_PAGES = 30  # at some seconds each
MAX_PIXELS = 80_000_000  # in one image; A3 at 600 dpi has 70 million
MAX_WORDS = 300_000
MAX_CHARACTERS = 100_000  # on one page; the smallest print fits about 20,000


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise NotReadable(f"The file has more than {MAX_PAGES} pages, which is the limit.")


def check_page_number(number: int, count: int) -> None:
    if not 1 <= number <= count:
        raise NotReadable(f"The file has no page {number}.")
