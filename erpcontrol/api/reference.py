"""The docs page: the OpenAPI document, drawn on the server."""

import json
import re
from collections.abc import Iterator
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import escape
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe
from ninja import NinjaAPI

from erpcontrol.api import advice, describing
from erpcontrol.api.fields import UNTRUSTED
from erpcontrol.api.shapes import example, resolved
from ledger.values import Json


@require_safe
def page(request: HttpRequest, api: NinjaAPI) -> HttpResponse:
    document, origin = api.get_openapi_schema(), request.build_absolute_uri("/").rstrip("/")
    schemas = document["components"]["schemas"]
    context = {
        "introduction": _paragraphs(document["info"]["description"]),
        "operations": [
            _operation(origin, method.upper(), path, operation, schemas)
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
        ],
        "shapes": [
            {"name": name, "fields": list(_fields(schema, schemas))}
            for name, schema in sorted(schemas.items())
            if "properties" in schema and name != "Upload"  # a form, shown where it is sent
        ],
        "states": [(state, _marked_up(it.next), it.settled) for state, it in advice.BILL.items()],
        "problems": [
            (status, _marked_up(words), _marked_up(advice.for_problem(int(status))))
            for status, words in describing.STATUSES.items()
            if int(status) >= 400
        ],
    }
    return render(request, "api/docs.html", context)


def _operation(origin: str, method: str, path: str, operation: Json, schemas: Json) -> Json:
    inputs = [
        _field(each["name"], each["schema"], each["required"], schemas) | {"place": each["in"]}
        for each in operation["parameters"]
    ]
    content = operation.get("requestBody", {}).get("content", {})
    if form := content.get("multipart/form-data"):
        inputs += [each | {"place": "form"} for each in _fields(form["schema"], schemas)]
    body = content.get("application/json", {}).get("schema")
    reply = operation["responses"]["200"]["content"]["application/json"]["schema"]
    return operation | {
        "method": method,
        "path": path,
        "group": operation["tags"][0],
        "about": _paragraphs(operation["description"]),
        "inputs": inputs,
        "body": body and resolved(body, schemas)["x-name"],
        "reply": resolved(reply, schemas)["x-name"],
        "command": " \\\n  ".join(_command(origin + path, inputs, body and example(body, schemas))),
        "example": _json(example(reply, schemas)),
    }


def _command(address: str, inputs: list[Json], body: Json | None) -> Iterator[str]:
    query = {it["name"]: it["example"] for it in inputs if it["place"] == "query" and it["example"]}
    address = re.sub(r"\{(\w+)\}", lambda part: f"${part[1].upper()}", address)
    yield f'curl "{address}{"?" if query else ""}{urlencode(query)}"'
    yield '-H "Authorization: Bearer $TOKEN"'
    if body:
        yield f"--json @- <<'END'\n{_json(body)}\nEND"
    for each in inputs:
        if each["place"] == "form" and each["required"]:
            yield f"-F {each['name']}={each['example'] or '@invoice.pdf'}"


def _fields(schema: Json, schemas: Json) -> Iterator[Json]:
    for name, field in schema["properties"].items():
        yield _field(name, field, name in schema.get("required", ()), schemas)


def _field(name: str, schema: Json, required: bool, schemas: Json) -> Json:
    outer = inner = resolved(schema, schemas)
    holder = ""
    while isinstance(held := inner.get("items") or inner.get("additionalProperties"), dict):
        holder += "list of " if "items" in inner else "map of "
        inner = resolved(held, schemas)
    return {
        "name": name,
        "required": required,
        "holder": holder,
        "shape": inner.get("x-name") if "properties" in inner else "",
        "type": inner.get("format", inner["type"]),
        "choices": inner.get("enum", ()),
        "nullable": required and outer.get("nullable"),
        "default": outer.get("default"),
        "untrusted": outer.get("x-untrusted"),
        "about": _marked_up(outer["description"].removesuffix(UNTRUSTED)),
        "example": next(iter(outer.get("examples", ())), None),
    }


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _paragraphs(text: str) -> list[str]:
    return list(map(_marked_up, text.split("\n\n")))


def _marked_up(text: str) -> str:
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))  # noqa: S308 - escaped
