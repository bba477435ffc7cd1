"""The set of tools: what the model is told of them, and how a call is read."""

import functools
from collections.abc import Iterable, Sequence
from typing import Protocol

from pydantic import ValidationError

from orchestrator.gate.roles import Role
from orchestrator.models.messages import Call, Json, ToolSpec
from orchestrator.tools.tool import Setting, Tool, ToolFailed, Workbench
from wire.redact import MARKER


class ToolRegistry(Protocol):
    """The tools on offer."""

    def specs(self, role: Role, setting: Setting) -> Sequence[ToolSpec]:
        """What the model is told about them."""

    def parse(self, call: Call) -> Tool:
        """Check a call against its tool's arguments, or raise `ToolFailed`."""


class Registry(ToolRegistry):
    def __init__(self, tools: Iterable[type[Tool]], bench: Workbench) -> None:
        self.tools = {tool.name.replace(".", "_"): tool for tool in tools}
        self._bench = bench

    def specs(self, role: Role, setting: Setting) -> Sequence[ToolSpec]:
        return [
            ToolSpec(name, description, parameters(tool))
            for name, tool in self.tools.items()
            if setting in tool.offered_in and (description := tool.describe(self._bench, role))
        ]

    def parse(self, call: Call) -> Tool:
        if (tool := self.tools.get(call.name)) is None:
            raise ToolFailed(f"There is no tool {call.name}. Use one that you were offered.")
        if call.cut_off:
            raise ToolFailed("The arguments were cut off by your output limit. Send less at once.")
        if (arguments := call.parsed()) is None:
            raise ToolFailed("The arguments are not a valid JSON object.")
        if MARKER in call.arguments:
            raise ToolFailed(
                "The arguments hold a secret, or the mark that stands for one. To change a file "
                "that has one, swap a passage beside it. To use one, name a stored secret."
            )
        try:  # Models write null for what they mean to leave out.
            return tool.model_validate({k: v for k, v in arguments.items() if v is not None})
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolFailed(f"The arguments are wrong. {'; '.join(faults)[:500]}") from None


@functools.cache
def parameters(tool: type[Tool]) -> Json:
    schema = tool.model_json_schema()
    shown = ("type", "description", "enum", "items")
    properties = {
        argument: {key: value for key, value in details.items() if key in shown}
        | ({"enum": [details["const"]]} if "const" in details else {})
        | ({"items": {"type": "object"}} if "$ref" in details.get("items", ()) else {})
        for argument, details in schema["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
