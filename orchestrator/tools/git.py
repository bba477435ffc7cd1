"""Git, in the sandbox: a repository's own settings and hooks are code."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from orchestrator.gate.effects import Effect, Run
from orchestrator.tools.fs import FilePath
from orchestrator.tools.shell import Shell
from orchestrator.tools.tool import Job, Tool, ToolFailed
from runner import files

_SETTINGS = ("config", "config.worktree", "commondir", "hooks", "info", "modules", "worktrees")
"""What in .git can make git run a program."""


class _Git(Tool, frozen=True):
    kind: ClassVar = "run"

    repo: FilePath = "."

    def _top(self, job: Job) -> Path:
        """Only a real .git counts: git would also take any folder that is laid out like one."""
        start, root = files.resolve(job.bench.workspace, self.repo), job.role.shell_root
        for folder in (start, *start.parents):
            inside = root and folder.is_relative_to(root)
            if inside and not (folder / ".git").is_symlink() and (folder / ".git").is_dir():
                return folder
        raise ToolFailed(f"{self.repo} is not a git repository in the workspace. Try `git init`.")

    def _script(self, job: Job, *commands: Sequence[str]) -> str:
        """What the sandbox hides would look deleted, so git is told to leave it out."""
        top = self._top(job)
        hidden = (p for p in (*job.bench.own(), *job.role.ask_paths) if top in p.parents)
        skipped = sorted(f":(exclude,literal){path.relative_to(top)}" for path in hidden)
        git = ["git", "--git-dir=.git", "--work-tree=."]
        lines = [shlex.join([*git, *words, *skipped * ("--" in words)]) for words in commands]
        return " && ".join([shlex.join(["cd", str(top)]), *lines])

    async def run(self, job: Job, effects: Sequence[Run]) -> str:
        return await job.bench.use(Shell).run(job, effects[0])


class GitStatus(_Git, frozen=True):
    """Show a repository's branch and changed files."""

    name: ClassVar = "git.status"
    repeatable: ClassVar = True

    async def effects(self, job: Job) -> list[Effect]:
        status = ["status", "--short", "--branch", "--", "."]
        return [Run(self._script(job, status), read_only=True)]


class GitDiff(_Git, frozen=True):
    """Show what has changed in tracked files."""

    name: ClassVar = "git.diff"
    repeatable: ClassVar = True

    against: str = Field(default="HEAD", pattern=r"^[\w@][\w@./^~{}-]*$", description="A revision.")
    files: list[FilePath] = ["."]

    async def effects(self, job: Job) -> list[Effect]:
        diff = ["diff", "--no-ext-diff", "--no-color", self.against, "--", *(self.files or ["."])]
        return [Run(self._script(job, diff), read_only=True)]


class GitCommit(_Git, frozen=True):
    """Stage files, by default all, and commit. Other commands find .git read-only."""

    name: ClassVar = "git.commit"

    message: str = Field(max_length=20_000, pattern=r"^\s*[^\s\x00][^\x00]*$")
    files: list[FilePath] = ["."]

    async def effects(self, job: Job) -> list[Effect]:
        paths = ["--", *(self.files or ["."])]
        commit = ["-c", "gc.auto=0", "commit", f"--message={self.message}"]
        only = paths * (paths != ["--", "."])  # A merge can only be committed whole.
        return [Run(self._script(job, ["add", "--all", *paths], commit + only))]

    async def run(self, job: Job, effects: Sequence[Run]) -> str:
        store, job.lasting = self._top(job) / ".git", True
        settings = [store / name for name in _SETTINGS]
        absent = [path for path in settings if not os.path.lexists(path)]
        guard = [path for path in settings if not path.is_symlink()]
        try:
            return await job.bench.use(Shell).run(job, effects[0], lift=[store], guard=guard)
        finally:  # What is not there cannot be mounted read-only, so it is checked afterwards.
            for path in absent:
                with contextlib.suppress(FileNotFoundError):
                    path.rename(store / f"refused-{path.name}-{job.call}")
