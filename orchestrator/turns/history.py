"""What the model is told of a conversation. It only ever grows at the end."""

from typing import Literal, Protocol

from pydantic import TypeAdapter

from orchestrator.models.messages import Advice, Entry, Said
from orchestrator.store.log import Scope
from orchestrator.store.store import Store

Origin = Literal["operator", "passed on", "model", "tool", "sayso"]
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)


class MemoryStore(Protocol):
    """What a conversation has to go on."""

    def remember(
        self, kind: str, scope: Scope, entry: Entry, origin: Origin, /, **facts: object
    ) -> int:
        """Log an event whose content is the conversation's next entry, and return its id."""

    def recall(self, conversation: int, reader: str) -> list[Entry]:
        """The entries for the model called `reader`, oldest first."""

    def drop_oldest(self, scope: Scope) -> bool:
        """Recall less from now on, since the model cannot read it all. False if nothing can go."""

    def drop_reasoning(self, scope: Scope) -> None:
        """Recall none of the reasoning so far, since its author has refused it."""


class History(MemoryStore):
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._log = store.log

    def remember(
        self, kind: str, scope: Scope, entry: Entry, origin: Origin, /, **facts: object
    ) -> int:
        event = self._log.append(kind, scope, entry.model_dump_json(), origin=origin, **facts)
        self._db.change("INSERT INTO entries VALUES (?, ?, ?)", scope.conversation, event, origin)
        return event

    def recall(self, conversation: int, reader: str) -> list[Entry]:
        return [
            entry.portable()
            if isinstance(entry, Advice) and (stale or entry.author != reader)
            else entry
            for _, entry, stale in self._window(conversation)
        ]

    def drop_oldest(self, scope: Scope) -> bool:
        # Only a message can open the window: anything else could part a call from its result.
        starts = [e for e, entry, _ in self._window(scope.conversation) if isinstance(entry, Said)]
        if len(starts) < 2:
            return False
        self.drop_reasoning(scope)  # It is bound to all that came before it.
        self._move("window_from", starts[len(starts) // 2], scope)
        return True

    def drop_reasoning(self, scope: Scope) -> None:
        self._move("reasoning_from", self._db.value("SELECT max(id) FROM events"), scope)

    def _move(self, edge: str, event: int, scope: Scope) -> None:
        self._log.append("history.narrowed", scope, **{edge: event})
        change = f"UPDATE conversations SET {edge} = ? WHERE id = ?"
        self._db.change(change, event, scope.conversation)

    def _window(self, conversation: int | None) -> list[tuple[int, Entry, bool]]:
        rows = self._db.rows(
            """SELECT event, body, event <= reasoning_from FROM conversations
               JOIN entries ON conversation = id AND event >= window_from
               JOIN contents USING (event) WHERE id = ? ORDER BY entries.event""",
            conversation,
        )
        return [(event, _ENTRY.validate_json(body), stale) for event, body, stale in rows]


def note(text: str) -> str:
    """Words from Sayso to the model, in the form that the charter describes."""
    return f"[Sayso: {text}]"
