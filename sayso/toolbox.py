"""Puts the tools, and the roles that bound them, together from the settings."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.control.authority import Authority
from orchestrator.gate import lineage
from orchestrator.gate.places import Protection
from orchestrator.gate.roles import Roles
from orchestrator.store.store import Store
from orchestrator.tools import artifacts, fs, git, lookups, mcp, web
from orchestrator.tools.actions import action
from orchestrator.tools.journal import Journal
from orchestrator.tools.registry import Registry
from orchestrator.tools.servers import Servers
from orchestrator.tools.shell import RunCommand, Shell
from orchestrator.tools.tool import Tool, Workbench
from orchestrator.turns.chat_tools import ReadConversation, SendFile
from orchestrator.turns.delegation import HandOver
from sayso.home import Home
from sayso.places import own_places, workspace_of
from sayso.settings import TOKENS, Settings, located
from wire.settings import Misset
from wire.subjects import CORE, TERMINAL

TOOLS: list[type[Tool]] = [
    *(fs.ReadFile, fs.WriteFile, fs.DeleteFile, fs.DescribeFile, RunCommand),
    *(web.Fetch, web.Extract, web.Post, lookups.SearchWeb, lookups.LookUpName),
    *(git.GitStatus, git.GitDiff, git.GitShow, git.GitCommit),
    *(SendFile, ReadConversation),
    *(artifacts.ReadArtifact, mcp.FindTools, mcp.CallTool, HandOver),
]


@dataclass(frozen=True)
class Toolbox:
    bench: Workbench
    roles: Roles
    registry: Registry

    @classmethod
    def build(cls, home: Home, settings: Settings, store: Store) -> "Toolbox":
        workspace, homes = workspace_of(home, settings), home.path.resolve() / "sandbox"
        tools = [*TOOLS, *(action(*entry) for entry in settings.actions.items())]
        names = [tool.name for tool in tools if tool is not mcp.CallTool]
        names += [f"mcp.{server}.*" for server in settings.mcp]
        with located(home.settings):
            roles = lineage.build(settings.roles, workspace, names, _channels(settings))
            check_programs(settings, workspace)
        for secret in filter(None, (adapter.secret for adapter in settings.adapters.values())):
            store.secrets.own.setdefault(secret, store.secrets.all().get(secret, ""))
        sandbox = settings.sandbox.build(str(home.path))
        protection = Protection(settings.protected_paths, workspace)
        bench = Workbench(store, workspace, sandbox, protection, partial(own_places, home))
        bench.services.extend(
            [
                roles,
                settings.web,
                Journal(bench, settings.keep),
                Shell(homes / "roles", workspace == home.path.resolve() / "workspace"),
                Servers(bench, settings.mcp, homes / "mcp"),
            ]
        )
        return cls(bench, roles, Registry(tools, bench))

    @property
    def authority(self) -> Authority:
        return Authority(self.bench, self.roles, self.registry)

    async def close(self) -> None:
        await self.bench.use(Servers).close()
        await self.bench.use(Journal).quiet()
        await self.bench.sandbox.close()


def _channels(settings: Settings) -> list[str]:
    for name in settings.adapters:
        if name in (CORE, TERMINAL, *TOKENS):
            raise Misset(("adapters", name), "Sayso uses that name itself. Choose another")
    return [*TOKENS, TERMINAL, *settings.adapters]


def check_programs(settings: Settings, workspace: Path) -> None:
    """The model could rewrite a script in the workspace, and so run anything on the host."""
    commands = {("actions", name): each.command for name, each in settings.actions.items()}
    commands |= {("mcp", n): each.command for n, each in settings.mcp.items() if not each.sandbox}
    for name, adapter in settings.adapters.items():
        commands["adapters", name] = tuple(adapter.resolved() or adapter.command)
    for key, command in commands.items():
        words = (piece for word in command for piece in (word, *re.split(r"[\s=;&|'\"]+", word)))
        for path in (Path("/", os.path.expanduser(word)) for word in words):
            inside = any(p.is_relative_to(workspace) for p in (path, Path(os.path.realpath(path))))
            if inside and not os.path.isdir(path):
                fault = f"{path} is in the workspace, where the model can change it. Move it out"
                raise Misset((*key, "command"), fault)
