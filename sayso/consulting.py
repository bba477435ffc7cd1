"""Puts a request to the daemon or, with none running, to the same handler here."""

import asyncio
import base64
import contextlib
from typing import TYPE_CHECKING

from sayso import remote
from sayso.home import Home
from wire import control
from wire.codec import Event
from wire.problem import Problem

if TYPE_CHECKING:
    from orchestrator.store.store import Store


def ask(
    home: Home, request: Event, *, create: bool = False, patience: float = 10
) -> control.Report:
    if report := remote.ask(home, request, patience):
        return report
    from sayso.passphrase import open_store

    if not create:
        require_store(home)
    with home.locked(), contextlib.closing(open_store(home)) as store:
        return asyncio.run(_answer(home, store, request))


def demand(home: Home, request: Event, *, create: bool = False) -> control.Report:
    if not (report := ask(home, request, create=create, patience=120)).ok:
        raise Problem(report.text)
    return report


def fetch(home: Home, artifact: int) -> bytes:
    data, size = bytearray(), 1
    while len(data) < size:
        chunk = demand(home, control.GetArtifact(id=artifact, offset=len(data))).data
        data, size = data + base64.b64decode(chunk["bytes"]), chunk["size"]
    return bytes(data)


def export(home: Home, request: Event, *, create: bool = False) -> bytes:
    return fetch(home, demand(home, request, create=create).data["artifact"])


def require_store(home: Home) -> None:
    from orchestrator.store.keys import STORE

    if not (home.path / STORE).exists():
        raise Problem(f"There is no store in {home.path}. Check SAYSO_HOME and --instance.")


async def _answer(home: Home, store: "Store", request: Event) -> control.Report:
    from orchestrator.control.desk import Desk
    from orchestrator.control.records import Records

    Records(store).register(desk := Desk())
    if desk.handles(request):  # These work even when the settings are broken.
        return await desk.answer(request)
    from sayso.credentials import own_secrets
    from sayso.settings import load
    from sayso.toolbox import Toolbox

    own_secrets(store)
    toolbox = Toolbox.build(home, load(home.settings), store)
    toolbox.register(desk)
    try:
        return await desk.answer(request)
    finally:
        await toolbox.close()
