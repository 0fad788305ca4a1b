"""A route of the JSON API as a tool. Its signature gives the schemas, so the two cannot differ."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from mcp import types
from ninja import Status
from ninja.errors import ValidationError as BadArguments
from pydantic import BaseModel, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from erpcontrol.api import invoice_words
from erpcontrol.api.fields import TokenRequest
from erpcontrol.mcp.marking import marked_schema
from ledger.values import Json, Value

NOT_ARGUMENTS = {"request", "key"}  # a key is an HTTP header, and no tool needs one


class Untitled(GenerateJsonSchema):
    """A title that only repeats a field's name costs the model's context, at every turn."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


@dataclass(frozen=True)
class Tool:
    route: Callable[..., Any]
    title: str
    hints: types.ToolAnnotations
    description: str

    @property
    def name(self) -> str:
        return self.route.__name__

    def run(self, request: TokenRequest, arguments: Json) -> BaseModel:
        try:
            parsed = self._arguments.model_validate(arguments)
        except ValidationError as error:
            found = [{**each, "loc": ("arguments", *each["loc"])} for each in error.errors()]
            raise BadArguments(found) from None
        given = {
            each.name: parsed if _is_body(each) else getattr(parsed, each.name)
            for each in self._parameters
        }
        reply = self.route(request, **given)
        shown: BaseModel = reply.value if isinstance(reply, Status) else reply
        return shown

    @cached_property
    def listed(self) -> types.Tool:
        returned = inspect.signature(self.route).return_annotation
        [reply] = get_args(returned) or [returned]  # `Status[Reply]`, or `Reply`
        output = reply.model_json_schema(mode="serialization", schema_generator=Untitled)
        return types.Tool(
            name=self.name,
            title=self.title,
            description=self.description,
            input_schema=_worded(self._arguments.model_json_schema(schema_generator=Untitled)),
            output_schema=marked_schema(output),
            annotations=self.hints,
        )

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        every = inspect.signature(self.route).parameters.values()
        return [each for each in every if each.name not in NOT_ARGUMENTS]

    @cached_property
    def _arguments(self) -> type[Value]:
        """Path, query and body side by side. As a `Value`, it refuses what it does not know."""
        body = next((each.annotation for each in self._parameters if _is_body(each)), Value)
        fields: Json = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in self._parameters
            if not _is_body(each)
        }
        return create_model(self.name, __base__=body, **fields) if fields else body


def _is_body(parameter: inspect.Parameter) -> bool:
    return inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Value)


def _worded(schema: Json) -> Json:
    for model in [schema, *schema.get("$defs", {}).values()]:
        for name, words in invoice_words.FIELDS.get(model["title"], {}).items():
            model["properties"][name]["description"] = words
    return schema
