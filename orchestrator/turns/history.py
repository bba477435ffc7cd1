"""What the model is told of a conversation. It only ever grows at the end."""

from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import TypeAdapter

from orchestrator.models.messages import Advice, Entry, Said
from orchestrator.store.log import Scope
from orchestrator.store.store import Store

Origin = Literal["operator", "passed on", "model", "tool", "sayso"]
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)


@dataclass(frozen=True)
class Recalled:
    """The entries for one request, oldest first, and the event of each."""

    entries: list[Entry]
    events: list[int]

    def without_oldest(self) -> "Recalled | None":
        # Only a message can open the window: anything else could part a call from its result.
        starts = [index for index, entry in enumerate(self.entries) if isinstance(entry, Said)]
        if len(starts) < 2:
            return None
        cut = starts[len(starts) // 2]
        rest = Recalled(self.entries[cut:], self.events[cut:])
        return rest.without_reasoning() or rest  # It is bound to all that came before it.

    def without_reasoning(self) -> "Recalled | None":
        bare = [e.portable() if isinstance(e, Advice) else e for e in self.entries]
        return Recalled(bare, self.events) if bare != self.entries else None


class MemoryStore(Protocol):
    """What a conversation has to go on."""

    def remember(
        self,
        kind: str,
        scope: Scope,
        entry: Entry,
        origin: Origin,
        source: str = "",
        /,
        **facts: object,
    ) -> int:
        """Log an event whose content is the conversation's next entry, and return its id.

        `source` says where any outside text in it came from.
        """

    def untrusted(self, conversation: int) -> str:
        """The source of the latest outside text that the model has been given, if there is any."""

    def recall(self, conversation: int, reader: str) -> Recalled:
        """What the model called `reader` is given."""

    def narrow(self, scope: Scope, kept: Recalled) -> None:
        """From now on, recall nothing older than `kept`, and none of the reasoning so far."""

    def leave_out(self, scope: Scope) -> None:
        """Recall nothing of this turn so far, since no model can be given it."""


class History(MemoryStore):
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._log = store.log

    def remember(
        self,
        kind: str,
        scope: Scope,
        entry: Entry,
        origin: Origin,
        source: str = "",
        /,
        **facts: object,
    ) -> int:
        event = self._log.append(kind, scope, entry.model_dump_json(), origin=origin, **facts)
        self._db.change(
            "INSERT INTO entries VALUES (?, ?, ?, ?, 0)", scope.conversation, event, origin, source
        )
        return event

    def untrusted(self, conversation: int) -> str:
        # What has left the window still counts: the model's later words may carry it.
        query = """SELECT source FROM entries INDEXED BY untrusted_entries
                   WHERE conversation = ? AND source != '' ORDER BY event DESC LIMIT 1"""
        return self._db.value(query, conversation) or ""

    def recall(self, conversation: int, reader: str) -> Recalled:
        rows = self._db.rows(
            """SELECT event, body, event <= reasoning_from FROM conversations
               JOIN entries ON conversation = id AND event >= window_from AND NOT left_out
               JOIN contents USING (event) WHERE id = ? ORDER BY entries.event""",
            conversation,
        )
        entries = []
        for _, body, stale in rows:
            entry = _ENTRY.validate_json(body)
            if isinstance(entry, Advice) and (stale or entry.author != reader):
                entry = entry.portable()
            entries.append(entry)
        return Recalled(entries, [event for event, *_ in rows])

    def narrow(self, scope: Scope, kept: Recalled) -> None:
        event = self._log.append("history.narrowed", scope, window_from=kept.events[0])
        change = "UPDATE conversations SET window_from = ?, reasoning_from = ? WHERE id = ?"
        self._db.change(change, kept.events[0], event, scope.conversation)

    def leave_out(self, scope: Scope) -> None:
        self._db.change(
            """UPDATE entries SET left_out = 1
               WHERE conversation = ? AND event IN (SELECT id FROM events WHERE turn = ?)""",
            *(scope.conversation, scope.turn),
        )
        gap = note("A message or a result that was too large for you is left out here.")
        self.remember("history.left_out", scope, Said(text=gap), "sayso")


def note(text: str) -> str:
    """Words from Sayso to the model, in the form that the charter describes."""
    return f"[Sayso: {text}]"
