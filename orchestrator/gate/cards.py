"""Writes a card from a stored call's effects. The model has no part in it."""

import difflib
import unicodedata

from orchestrator.gate.effects import Effect, Proposal, Read, Run, Write
from wire.outbound import Block, code, plain

MARK = "▣"
"""Begins every card and receipt, and is taken out of whatever a model writes."""

MAX_CARD = 100_000
_HIDDEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def write_card(proposal: Proposal, reason: str) -> list[Block]:
    blocks = [plain(f"{MARK} {proposal.tool} needs your say-so. {reason}")]
    for effect in proposal.effects:
        blocks += _describe(effect, proposal)
    return blocks


def visible(text: str, keep: str = "\n\t") -> str:
    """Spell out the characters that could hide or reorder part of what is approved."""
    return "".join(
        f"⟨U+{ord(c):04X}⟩" if c not in keep and unicodedata.category(c) in _HIDDEN else c
        for c in text
    )


def _describe(effect: Effect, proposal: Proposal) -> list[Block]:
    if isinstance(effect, Run):
        return [plain("Run in the sandbox, with no network:"), code(visible(effect.command))]
    path = code(visible(str(effect.path), keep=""))
    match effect:
        case Read():
            return [plain("Read, and show to the model:"), path]
        case Write() if effect.path in proposal.overwritten:
            return [
                plain("Change:"),
                path,
                *_diff(proposal.overwritten[effect.path], effect.content),
            ]
        case Write():
            return [plain("Create:"), path, *_diff(b"", effect.content)]


def _diff(before: bytes, after: str) -> list[Block]:
    try:
        old = before.decode()
    except UnicodeDecodeError:
        return [
            plain(f"Its {len(before):,} bytes are not text, and give way to:"),
            *_diff(b"", after),
        ]
    lines = list(difflib.unified_diff(_lines(old), _lines(after), n=2))[2:]
    if not lines:
        return [plain("The text stays the same." if old else "It will be empty.")]
    ended = (line if line.endswith("\n") else line + "\n\\ No line end\n" for line in lines)
    return [code(visible("".join(ended).replace("\r\n", "␍\n").removesuffix("\n")))]


def _lines(text: str) -> list[str]:
    """Split at line feeds alone, so that every line of the diff has its sign."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + [last] * bool(last)
