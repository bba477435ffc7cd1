"""The operations that need only the store, and so work with or without a daemon."""

import asyncio
import time
from dataclasses import asdict, dataclass

from orchestrator.control.desk import Desk
from orchestrator.control.status import span
from orchestrator.control.trace import trace
from orchestrator.store.audit import verify
from orchestrator.store.store import Store
from wire.control import (
    DeleteSecret,
    GetTrace,
    ListIncidents,
    ListSecrets,
    Report,
    SetSecret,
    VerifyLog,
)
from wire.outbound import plain


@dataclass(frozen=True)
class Records:
    store: Store

    def register(self, desk: Desk) -> None:
        desk.register(GetTrace, lambda request: trace(self.store, request.turn))
        desk.register(VerifyLog, self._verify)
        desk.register(ListIncidents, lambda request: incidents(self.store))
        desk.register(SetSecret, self._set_secret)
        desk.register(ListSecrets, self._list_secrets)
        desk.register(DeleteSecret, self._delete_secret)

    async def _verify(self, request: VerifyLog) -> Report:
        count = await asyncio.to_thread(verify, self.store.db.path, self.store.db.key)
        return Report.saying(f"The log is whole: {count:,} events.")

    def _set_secret(self, request: SetSecret) -> Report:
        self.store.secrets.set(request.name, request.value)
        return Report.saying(f"Stored {request.name.upper()}. Sayso reads it when it next starts.")

    def _list_secrets(self, request: ListSecrets) -> Report:
        return Report.saying("\n".join(self.store.secrets.all()) or "No secrets are stored.")

    def _delete_secret(self, request: DeleteSecret) -> Report:
        self.store.secrets.delete(request.name)
        return Report.saying(f"Deleted {request.name}.")


def incidents(store: Store) -> Report:
    latest, lines = store.incidents.latest(50), []
    for incident in latest:
        state = "open" if incident.subject else "once"
        if incident.cleared_at is not None:
            state = f"cleared after {span(incident.cleared_at - incident.opened_at)}"
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(incident.opened_at))
        lines.append(f"{when} ({state}) {incident.text}")
    text = "\n".join(lines) or "There have been no incidents."
    return Report(blocks=[plain(text)], data={"incidents": list(map(asdict, latest))})
