"""Photos and scans, turned as their EXIF data asks."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from PIL import Image, ImageOps, ImageSequence

from reviews.layout.limits import MAX_PAGES, MAX_PIXELS, check_page_number, check_pages
from reviews.readers.reading import NotReadable, Page

FORMATS = ("PNG", "JPEG", "TIFF", "WEBP")
SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"RIFF")
BROKEN = "The image is damaged, or is not a PNG, JPEG, TIFF or WebP. Scan or save it again."
TOO_LARGE = (
    f"The image has more than {MAX_PIXELS // 10**6} million pixels, which is the limit. "
    "A scan at 300 dpi is enough."
)
# Pillow's decoders report damage in all of these ways.
DAMAGE = (OSError, SyntaxError, ValueError, TypeError, EOFError, KeyError, struct.error)


def is_image(content: bytes) -> bool:
    return content.startswith(SIGNATURES)


def pages(content: bytes) -> tuple[Page, ...]:
    with _opened(content) as image:
        sizes = [_upright(_frame(image, index)).size for index in range(_count(image))]
    return tuple(Page(n, *size, (), scanned=True) for n, size in enumerate(sizes, 1))


def render(content: bytes, number: int, side: int) -> Image.Image:
    with _opened(content) as image:
        check_page_number(number, _count(image))
        frame = _on_paper(_upright(_frame(image, number - 1)))
    frame.thumbnail((side, side))
    return frame.convert("RGB")


@contextmanager
def _opened(content: bytes) -> Iterator[Image.Image]:
    if not content:
        raise NotReadable("The file is empty.")
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise NotReadable(TOO_LARGE) from None
    except DAMAGE as damage:
        raise NotReadable(BROKEN) from damage


def _count(image: Image.Image) -> int:
    """Only a TIFF's frames are pages. A phone's JPEG may hold a depth map as a second one."""
    if image.format != "TIFF":
        return 1
    count = sum(1 for _ in islice(ImageSequence.Iterator(image), MAX_PAGES + 1))
    check_pages(count)
    return count


def _frame(image: Image.Image, index: int) -> Image.Image:
    image.seek(index)
    if image.width * image.height > MAX_PIXELS:
        raise NotReadable(TOO_LARGE)
    return image


def _upright(frame: Image.Image) -> Image.Image:
    """A fax has half as many rows to the inch as columns, so it is stretched back."""
    across, down = frame.info.get("dpi", (0, 0))
    if frame.format == "TIFF" and down and 1.5 < across / down < 2.5:
        frame = frame.resize((frame.width, round(frame.height * float(across / down))))
    return ImageOps.exif_transpose(frame)


def _on_paper(frame: Image.Image) -> Image.Image:
    """Plain conversion would make what is transparent black, and 16-bit grey white."""
    if frame.mode.startswith("I;16"):
        return frame.convert("I").point(lambda level: level / 256).convert("L")
    if frame.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame.convert("RGBA"))
    return frame.convert("L" if frame.mode in ("1", "L") else "RGB")
