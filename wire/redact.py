"""Takes secrets out of text, in time that is linear in its length."""

import base64
import functools
import json
import re
from collections.abc import Iterable
from urllib.parse import quote

MARKER = "[redacted secret]"
_SHORTEST = 6  # Masking less would spoil ordinary words, and give the secret away.
_BLOCK = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r".*?(?:-----END [A-Z0-9 ]{0,60}-----|\Z)",
    re.DOTALL,
)
# Each starts only where a run of such characters does, so no run is read twice.
_SHAPES = re.compile(
    r"""(?:(?<![\w-])|(?<=\\n))(?:
        sk-(?=[\w-]{0,200}[0-9])(?=[\w-]{0,200}(?:[A-Z]|[0-9a-z]{32}))[\w-]{20,}
      | (?:[sr]k_(?:live|test)|gh[pousr]|hf|npm|gsk)_[A-Za-z0-9]{20,}
      | (?:github_pat_|glpat-|pypi-Ag|AIza|xai-(?=[A-Za-z0-9]{40})|xox[abeprs]-)[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])
      | (?:bot)?[0-9]{8,12}:AA[\w-]{30,}
      | [MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}
      | eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}
    )""",
    re.VERBOSE | re.ASCII,
)


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Mask known secrets, key-shaped strings and private keys. Every line keeps its number."""
    for form in _longest_first(tuple(known)):
        text = text.replace(form, _mask(form))
    return _SHAPES.sub(MARKER, _BLOCK.sub(lambda block: _mask(block[0]), text))


def _mask(secret: str) -> str:
    return MARKER + "\n" * secret.count("\n")


@functools.lru_cache(maxsize=1)
def _longest_first(known: tuple[str, ...]) -> list[str]:
    forms = {form for secret in known if len(secret) >= _SHORTEST for form in _forms(secret)}
    return sorted(forms, key=len, reverse=True)


def _forms(secret: str) -> tuple[str, ...]:
    """As it is, and as a URL, JSON or base64 would carry it."""
    data = secret.encode(errors="replace")
    encoded = base64.b64encode(data).decode().rstrip("=")
    return secret, quote(data, safe=""), json.dumps(secret)[1:-1], encoded
