"""What becomes of open work when the daemon starts, and when the store has gone back in time."""

import time

from orchestrator.gate.approvals import Approvals
from orchestrator.store.store import REWOUND, Store
from orchestrator.turns.calls import CallTable
from orchestrator.turns.ending import Ending
from orchestrator.turns.history import History
from orchestrator.turns.table import TurnTable

CRASHES = 5
"""A turn that is at work in this many crashes, with no progress between them, is set aside."""
RESUMED_AT = "resumed_at"
"""In `meta`: messages sent before this time may have been handled by a life that we lost."""
_LIVES = "lives"
_CANCELLED = (
    "This was cancelled, because the store went back to an earlier state. It may have been done "
    "since then, so check before you ask again."
)


def recover(store: Store, ending: Ending) -> int:
    """Note a start, and return how many crashes in a row came before it."""
    if store.db.meta(REWOUND):
        cancel_open_work(store)
    with store.db.transaction():
        crashes = int(store.db.meta(_LIVES) or 0)
        store.db.set_meta(_LIVES, crashes + 1)
        store.log.append("daemon.started", after_crashes=crashes)
        ending.turns.interrupt(blame=crashes > 0)
        for turn in ending.turns.open():
            if turn.crashes >= CRASHES:
                reason = f"Sayso crashed {CRASHES} times while at work on it."
                start = " ".join(store.log.content(turn.cause).split())[:60]
                ending.fail(turn, f"I set aside your message “{start}”. {reason}")
                ending.turns.set_aside(turn.id)
                store.incidents.note(f"Turn {turn.id} was set aside. {reason}")
    return crashes


def note_steady(store: Store) -> None:
    with store.db.transaction():
        store.db.set_meta(_LIVES, 1)
        store.log.append("daemon.steady")


def note_stop(store: Store) -> None:
    with store.db.transaction():
        store.db.set_meta(_LIVES, 0)
        store.log.append("daemon.stopped")


def cancel_open_work(store: Store) -> int:
    """Any open turn may since have been finished, so none goes on. Return how many there were."""
    turns, history = TurnTable(store.db), History(store)
    ending = Ending(store, turns, CallTable(store, history), history, Approvals(store, 0))
    with store.db.transaction():
        store.outbox.cancel_pending()
        cancelled = turns.open()
        for turn in sorted(cancelled, key=lambda turn: not turn.under_way):
            ending.fail(turn, _CANCELLED)
        # No adapter may fetch again what came since.
        store.db.change("DELETE FROM cursors")
        store.db.change("UPDATE operators SET paired_at = ?", time.time())
        store.db.set_meta(RESUMED_AT, int(time.time()))
        store.db.set_meta(REWOUND, 0)
        store.db.set_meta(_LIVES, 0)
        store.log.append("store.rewound", cancelled=len(cancelled))
    return len(cancelled)
