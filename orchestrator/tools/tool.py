"""How a tool is declared, and how the set of them is looked up."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from pydantic import BaseModel, ValidationError

from orchestrator.gate.effects import Effect
from orchestrator.models.messages import Call, ToolSpec
from runner.sandbox import Sandbox


class ToolFailed(Exception):
    """The call did not do its job. The text tells the model why."""


@dataclass(frozen=True)
class Workbench:
    workspace: Path
    sandbox: Sandbox
    own: Callable[[], tuple[Path, ...]]
    """Where Sayso's settings, keys, store and code are at this moment."""


class Tool(BaseModel, frozen=True, extra="forbid"):
    """One call. The fields are its arguments, and the docstring speaks to the model."""

    name: ClassVar[str]
    repeatable: ClassVar[bool] = False
    """Whether it is harmless to run again when its outcome is unknown."""

    def effects(self, bench: Workbench) -> list[Effect]:
        raise NotImplementedError

    async def run(self, bench: Workbench, effects: Sequence[Effect]) -> str:
        """Carry out `effects`, which are the very ones that the gate has passed."""
        raise NotImplementedError


class ToolRegistry(Protocol):
    """The tools on offer."""

    @property
    def specs(self) -> Sequence[ToolSpec]:
        """What the model is told about them."""

    def parse(self, call: Call) -> Tool:
        """Check a call against its tool's arguments, or raise `ToolFailed`."""


class Registry(ToolRegistry):
    def __init__(self, tools: Iterable[type[Tool]]) -> None:
        self._tools = {model_name(tool.name): tool for tool in tools}
        self._specs = [_spec(name, tool) for name, tool in self._tools.items()]

    @property
    def specs(self) -> Sequence[ToolSpec]:
        return self._specs

    def parse(self, call: Call) -> Tool:
        if (tool := self._tools.get(call.name)) is None:
            raise ToolFailed(f"There is no tool {call.name}. There are: {', '.join(self._tools)}.")
        if call.cut_off:
            raise ToolFailed("The arguments were cut off by your output limit. Send less at once.")
        if (arguments := call.parsed()) is None:
            raise ToolFailed("The arguments are not a valid JSON object.")
        try:
            return tool.model_validate(arguments)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolFailed(f"The arguments are wrong. {'; '.join(faults)[:500]}") from None


def model_name(name: str) -> str:
    return name.replace(".", "_")


def _spec(name: str, tool: type[Tool]) -> ToolSpec:
    schema = tool.model_json_schema()
    shown = ("type", "description", "enum", "items")
    properties = {
        argument: {key: value for key, value in details.items() if key in shown}
        for argument, details in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    return ToolSpec(name, " ".join((inspect.getdoc(tool) or "").split()), parameters)
