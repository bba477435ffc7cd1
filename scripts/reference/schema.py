"""The JSON Schemas of all that an adapter reads and writes."""

from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from adapters.process import Briefing
from scripts.reference.parts import notes
from wire import bus, inbound, outbound
from wire.codec import PROTOCOL, Event


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema() -> dict[str, Any]:
    unions = {"Inbound": get_args(inbound.Inbound), "Outbound": get_args(outbound.Outbound)}
    roots: list[type[Event]] = [Briefing, inbound.Ack, outbound.Delivery]
    roots += [*unions["Inbound"], *unions["Outbound"]]
    _, whole = models_json_schema(
        [(root, "validation") for root in roots], schema_generator=_Untitled
    )
    definitions = whole["$defs"]
    known = {"Briefing": Briefing, **vars(bus), **vars(inbound), **vars(outbound)}
    for name, definition in definitions.items():
        for field, note in notes(known[name]).items():
            definition["properties"][field]["description"] = note
    for name, members in unions.items():
        definitions[name] = {"oneOf": [{"$ref": f"#/$defs/{m.__name__}"} for m in members]}
        for member in members:  # It has a default in Python, but a reader cannot do without it.
            definitions[member.__name__].setdefault("required", []).insert(0, "kind")
    title = f"Sayso's wire protocol, version {PROTOCOL}"
    return {"$schema": _Untitled.schema_dialect, "title": title, "$defs": definitions}
