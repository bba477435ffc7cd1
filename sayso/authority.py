"""Works out what tools may reach, from the settings and from where Sayso itself lives."""

import os
import sys
from collections.abc import Collection
from pathlib import Path

from orchestrator.gate.policy import Policy
from orchestrator.tools.tool import model_name
from runner.files import resolve
from sayso.home import Home
from sayso.settings import Settings
from wire.problem import Problem

_PACKAGES = ("adapters", "orchestrator", "runner", "sayso", "wire")


def policy_for(home: Home, settings: Settings, tools: Collection[str]) -> Policy:
    role, workspace = settings.roles.default, resolve(home.path, settings.workspace)
    own = _own_folders(home)
    if workspace in own or workspace == Path("/"):
        raise Problem(
            f"The workspace cannot be {workspace}, which is Sayso's own or the system's. "
            f"Name another folder in {home.settings}."
        )
    for step in (home.path, *home.path.parents):
        if step.is_symlink() and step.parent.resolve().is_relative_to(workspace):
            raise Problem(
                f"A command could redirect {step}, a link in the workspace that leads to Sayso's "
                f"home. Set SAYSO_HOME={home.path.resolve()}, or choose a narrower workspace."
            )
    known = {spelling: name for name in tools for spelling in (name, model_name(name))}
    if unknown := [name for name in role.ask if name not in known]:
        raise Problem(
            f"{home.settings}: roles.default.ask names {unknown[0]}, which is not a tool. "
            f"These are: {', '.join(tools)}."
        )
    try:
        workspace.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Problem(
            f"The workspace {workspace} cannot be made a folder ({error.strerror}). "
            f"Name another in {home.settings}."
        ) from None
    ask = frozenset(known[name] for name in role.ask)
    return Policy(workspace, resolve(home.path, role.fs_root), ask, own)


def _own_folders(home: Home) -> tuple[Path, ...]:
    """Every instance's home, our code, and the Python that runs it."""
    code, user = Path(__file__).parent.parent, Path(os.path.expanduser("~"))
    folders = [home.path, home.run, user / ".sayso", *user.glob(".sayso-*")]
    folders += [code, *(code / name for name in _PACKAGES), Path(sys.prefix), Path(sys.base_prefix)]
    return tuple({folder.resolve() for folder in folders})
