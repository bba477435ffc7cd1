"""The operations that need only the store, and so work with or without a daemon."""

import asyncio
from dataclasses import dataclass

from orchestrator.control.desk import Desk
from orchestrator.control.trace import trace
from orchestrator.store.audit import verify
from orchestrator.store.store import Store
from wire.control import DeleteSecret, GetTrace, ListSecrets, Report, SetSecret, VerifyLog


@dataclass(frozen=True)
class Records:
    store: Store

    def register(self, desk: Desk) -> None:
        desk.register(GetTrace, lambda request: trace(self.store, request.turn))
        desk.register(VerifyLog, self._verify)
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
