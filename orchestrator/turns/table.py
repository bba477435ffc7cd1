"""Conversations and their turns, as they are stored."""

from dataclasses import astuple, dataclass
from typing import Literal

from orchestrator.store.database import Database
from orchestrator.store.log import Scope
from orchestrator.store.outbox import Route

State = Literal["queued", "running", "interrupted", "waiting", "ready", "ended"]
"""A turn is `waiting` for a card, and `ready` once that is decided.
One that was running when the daemon ended is `interrupted` until it is taken up again."""

DEFAULT_ROLE = "default"


@dataclass(frozen=True)
class Turn:
    id: int
    conversation: int
    role: str
    cause: int
    route: Route
    state: State
    crashes: int

    @property
    def scope(self) -> Scope:
        return Scope(self.conversation, self.id, self.role, self.cause)

    @property
    def under_way(self) -> bool:
        """Its calls are the last in history, so it comes before the conversation's other turns."""
        return self.state in ("running", "interrupted")


class TurnTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def conversation_of(self, route: Route) -> int:
        query = "SELECT conversation FROM chats WHERE channel = ? AND chat = ?"
        return self._db.value(query, route.channel, route.chat) or self.new_conversation(route)

    def new_conversation(self, route: Route) -> int:
        number: int = self._db.value("INSERT INTO conversations DEFAULT VALUES RETURNING id")
        row = route.channel, route.chat, number
        self._db.change("INSERT OR REPLACE INTO chats VALUES (?, ?, ?)", *row)
        return number

    def next_scope(self, route: Route) -> Scope:
        """The place of the turn that `add` is about to make."""
        return Scope(self.conversation_of(route), (self.latest() or 0) + 1, DEFAULT_ROLE)

    def add(self, scope: Scope, cause: int, route: Route) -> None:
        row = scope.turn, scope.conversation, scope.role, cause, *astuple(route)
        self._db.change("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, 'queued', 0)", *row)

    def latest(self, conversation: int | None = None) -> int | None:
        within = () if conversation is None else (conversation,)
        query = "SELECT max(id) FROM turns" + " WHERE conversation = ?" * len(within)
        latest: int | None = self._db.value(query, *within)
        return latest

    def open(self) -> list[Turn]:
        return self._open("1")

    def open_in(self, conversation: int) -> list[Turn]:
        return self._open("conversation = ?", conversation)

    def next_in(self, conversation: int) -> Turn | None:
        """The turn that was under way, or else the oldest that is not waiting."""
        runnable = (turn for turn in self.open_in(conversation) if turn.state != "waiting")
        return min(runnable, key=lambda turn: not turn.under_way, default=None)

    def set_state(self, turn: int | None, state: State) -> None:
        change = "UPDATE turns SET state = ? WHERE id = ? AND state != 'ended'"
        self._db.change(change, state, turn)

    def interrupt(self, *, blame: bool) -> None:
        change = "UPDATE turns SET state = 'interrupted', crashes = crashes + ?"
        self._db.change(f"{change} WHERE state != 'ended' AND state = 'running'", blame)

    def absolve(self, turn: int) -> None:
        """The turn has made progress, so the crashes so far were not of its making."""
        self._db.change("UPDATE turns SET crashes = 0 WHERE id = ? AND crashes", turn)

    def set_aside(self, turn: int) -> None:
        self._db.change("INSERT INTO turns_set_aside VALUES (?)", turn)

    def aside(self) -> list[int]:
        return [turn for (turn,) in self._db.rows("SELECT turn FROM turns_set_aside")]

    def follow(self, turn: int | None, route: Route) -> None:
        """Send the rest of a turn to the process that is now listening to its chat."""
        change = "UPDATE turns SET client = ? WHERE id = ? AND channel = ? AND chat = ?"
        self._db.change(change, route.client, turn, route.channel, route.chat)

    def _open(self, condition: str, *values: int) -> list[Turn]:
        rows = self._db.rows(f"SELECT * FROM turns WHERE state != 'ended' AND {condition}", *values)
        return [
            Turn(number, conversation, role, cause, Route(*route), state, crashes)
            for number, conversation, role, cause, *route, state, crashes in sorted(rows)
        ]
