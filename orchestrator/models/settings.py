"""The `[model]` table, and the endpoint that it comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import Field

from wire.problem import Problem
from wire.settings import HttpUrl, Section

Api = Literal["responses", "chat", "messages", "ollama"]


class Provider(NamedTuple):
    api: Api
    url: str
    key: str
    model: str


PROVIDERS = {
    "openai": Provider("responses", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.1-terra"),
    "anthropic": Provider(
        "messages", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5-6"
    ),
    "openrouter": Provider(
        "chat", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto"
    ),
    "ollama": Provider("ollama", "http://127.0.0.1:11434", "", ""),
}


class ModelSettings(Section, frozen=True):
    provider: Literal["openai", "anthropic", "openrouter", "ollama"] | None = None
    name: str = ""
    base_url: HttpUrl | None = None
    api: Literal["responses", "chat"] | None = None
    max_output_tokens: int | None = Field(default=None, gt=0)
    context_tokens: int = Field(default=16_384, gt=0)
    working_tokens: int | None = Field(default=None, ge=500)
    stall_seconds: float = Field(default=180, gt=0)

    @property
    def budget(self) -> int:
        """The tokens of history past which it is compacted."""
        known = self.provider == "ollama" or "context_tokens" in self.model_fields_set
        return self.working_tokens or min(24_000, self.context_tokens // 2 if known else 24_000)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    api: Api
    url: str
    model: str
    key_name: str
    key: str = field(repr=False)
    settings: ModelSettings


def choose(settings: ModelSettings, secrets: Mapping[str, str]) -> Endpoint:
    """Take the provider that the settings name, or else the first whose key is there."""
    found = next((name for name, known in PROVIDERS.items() if secrets.get(known.key)), None)
    name = settings.provider or found or ("openai" if settings.base_url else None)
    if name is None:
        raise Problem(
            "No model is set up. Run `sayso setup`, or set OPENAI_API_KEY, ANTHROPIC_API_KEY or "
            "OPENROUTER_API_KEY and restart Sayso."
        )
    provider = PROVIDERS[name]
    key = secrets.get(provider.key, "")
    if provider.key and not key and not settings.base_url:
        raise Problem(
            f"The {name} model needs a key. Set {provider.key}, or run "
            f"`sayso secret set {provider.key}`, and restart Sayso."
        )
    if not (key.isascii() and key.isprintable()):
        raise Problem(f"{provider.key} holds a character that no key has. Copy it again.")
    if not (model := settings.name or provider.model):
        raise Problem("Ollama has no default model. Set [model] name to one from `ollama list`.")
    api, url = provider.api, settings.base_url or provider.url
    if name == "openai":
        api = settings.api or ("responses" if url == provider.url else "chat")
    elif api != "chat":
        url = url.removesuffix("/v1")
    return Endpoint(name, api, url, model, provider.key, key, settings)
