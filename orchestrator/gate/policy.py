"""The verdict on a call: a pure function of its effects and the role."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orchestrator.gate.effects import Effect, Read, Run, Write
from wire.settings import Place, Section


class RoleSettings(Section, frozen=True):
    fs_root: Place = "~"
    ask: tuple[str, ...] = ()


@dataclass(frozen=True)
class Policy:
    """Every path in here is absolute, and holds no links."""

    workspace: Path
    fs_root: Path
    ask: frozenset[str]


@dataclass(frozen=True)
class Circumstances:
    own: tuple[Path, ...]
    """Where Sayso's settings, keys, store and code are."""
    no_sandbox: str | None = None
    """Why no command can run."""
    may_have_run: bool = False
    """The same call was started before, and its outcome is unknown."""


@dataclass(frozen=True)
class Verdict:
    ruling: Literal["allow", "ask", "refuse"]
    reason: str = ""


def judge(tool: str, effects: Sequence[Effect], policy: Policy, now: Circumstances) -> Verdict:
    verdicts = [_judge(effect, policy, now) for effect in effects]
    if now.may_have_run:
        verdicts.insert(0, Verdict("ask", "It was interrupted before, and may already have run."))
    if tool in policy.ask:
        verdicts.append(Verdict("ask", f"Your settings ask before {tool}."))
    strictness = ("allow", "ask", "refuse")
    return max(verdicts, key=lambda v: strictness.index(v.ruling), default=Verdict("allow"))


def _judge(effect: Effect, policy: Policy, now: Circumstances) -> Verdict:
    match effect:
        case Run(network=True):
            return Verdict("refuse", "Commands cannot use the network.")
        case Run():
            return Verdict("refuse", now.no_sandbox) if now.no_sandbox else Verdict("allow")
        case Read(path) | Write(path):
            if _is_own(path, policy, now):
                return Verdict("refuse", "That is Sayso's own settings, keys, store or code.")
            if path.parts[1:2] in (("proc",), ("sys",), ("dev",)):
                return Verdict("refuse", "That is part of the running system, not a file.")
            if path.is_relative_to(policy.workspace):
                return Verdict("allow")
            if path.is_relative_to(policy.fs_root):
                return Verdict("ask", "It is outside the workspace.")
            return Verdict("refuse", f"That is outside the role's fs_root, {policy.fs_root}.")


def _is_own(path: Path, policy: Policy, now: Circumstances) -> bool:
    """A workspace inside one of Sayso's folders is open. A folder inside the workspace is not."""
    in_workspace = path.is_relative_to(policy.workspace)
    return any(
        _folded(path).is_relative_to(_folded(own))
        and not (in_workspace and own in policy.workspace.parents)
        for own in now.own
    )


def _folded(path: Path) -> Path:
    """Some file systems take names that differ in case or in composition for the same."""
    return Path(unicodedata.normalize("NFD", str(path)).casefold())
