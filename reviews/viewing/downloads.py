"""A stranger's file as it came."""

import io

from django.http import FileResponse


def download(name: str, content: bytes) -> FileResponse:
    """XML or an e-mail can hold a script. Sandboxed and of no known type, it never runs as us."""
    return FileResponse(
        io.BytesIO(content),
        as_attachment=True,
        filename=name,
        content_type="application/octet-stream",
        headers={"Content-Security-Policy": "default-src 'none'; sandbox"},
    )
