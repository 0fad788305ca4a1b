"""One WSGI request through the SDK's ASGI transport."""

import httpx
from asgiref.sync import async_to_sync
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


@async_to_sync
async def exchange(server: Server, request: HttpRequest) -> HttpResponse:
    """Nothing outlives the request, so any web process can take the next one.

    The event loop gets a thread of its own. Meanwhile this one runs what is passed to
    `sync_to_async`, so a tool has the request's database connection and opens no other.
    """
    manager = StreamableHTTPSessionManager(
        server,
        stateless=True,
        json_response=True,
        max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
    )
    headers = httpx.Headers({"Accept": "*/*", **request.headers}, encoding="latin-1")
    sent = httpx.Request("POST", request.path, headers=headers, content=request.body)
    async with manager.run():
        reply = await httpx.ASGITransport(manager.handle_request).handle_async_request(sent)
    content_type = reply.headers.get("Content-Type", "application/json")
    return HttpResponse(await reply.aread(), content_type, reply.status_code)
