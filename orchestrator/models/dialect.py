"""What each provider's protocol has to supply."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from orchestrator.models.messages import Completion, Json, Prompt, ToolSpec
from orchestrator.models.settings import Endpoint

CACHED = {"cache_control": {"type": "ephemeral"}}


class Dialect:
    """One exchange with a server: it writes the request, and reads the stream that answers."""

    path: ClassVar[str]

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.completion = Completion()
        self.words: list[str] = []

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}

    async def enquire(self, post: Callable[[str, Json], Awaitable[Json]]) -> None:
        """Learn what the request depends on. `post` remembers its answers."""

    def request(self, prompt: Prompt) -> Json:
        raise NotImplementedError

    def read(self, event: Json) -> None:
        raise NotImplementedError

    def draft(self) -> str:
        """The answer's text so far."""
        return "".join(self.words)

    def finish(self) -> Completion:
        return self.completion


def function(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def present(**fields: object) -> Json:
    """The fields that have a value. Servers refuse nulls and empty lists."""
    return {name: value for name, value in fields.items() if value}
