"""Reading the schemas of an OpenAPI 3.1 document, as pydantic writes them."""

from typing import Any

from ledger.values import Json

AN_ID = "7d9f1c2e-5b3a-4c8d-9e6f-0a1b2c3d4e5f"


def name_of(schema: Json) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def resolved(schema: Json, schemas: Json) -> Json:
    """With no reference or union at its top. `nullable` and `x-name` say what there was."""
    rest = {key: value for key, value in schema.items() if key not in {"$ref", "anyOf"}}
    if name := name_of(schema):
        return {**schemas[name], "x-name": name, **rest}
    if "anyOf" in schema:
        [only] = [each for each in schema["anyOf"] if each != {"type": "null"}]
        return {**resolved(only, schemas), "nullable": True, **rest}
    return rest


def example(schema: Json, schemas: Json) -> Any:
    """Put together from its fields' own."""
    match schema := resolved(schema, schemas):
        case {"examples": [first, *_]}:
            return first
        case {"nullable": True}:
            return None
        case {"enum": [first, *_]}:
            return first
        case {"properties": fields}:
            return {name: example(field, schemas) for name, field in fields.items()}
        case {"items": item}:
            return [example(item, schemas)]
        case {"format": "uuid"}:
            return AN_ID
    return {} if schema.get("type") == "object" else "…"
