"""The two ways to talk in a terminal: a chat, and a single question."""

import itertools
import string
import sys
from collections.abc import Callable

from adapters.terminal.screen import Keyboard, show
from adapters.terminal.session import Session
from wire.bus import Login
from wire.outbound import Button, EditMessage, SendMessage, plain

FAILED, CARD_PENDING = 1, 3
_ANSWERS = {"y": "Approve", "yes": "Approve", "approve": "Approve"}
_ANSWERS |= {"n": "Deny", "no": "Deny", "deny": "Deny"}
_ANSWERS |= {"a": "Always", "always": "Always"}
_KEYS = {"Approve": "y", "Deny": "n", "Always": "a"}


def _choices(card: SendMessage, number: str = "") -> str:
    labels = (button.label for button in card.buttons if button.label in _KEYS)
    return "  ".join(f"[{_KEYS[label]}{number}] {label}" for label in labels)


def chosen(card: SendMessage, line: str) -> Button | None:
    label = _ANSWERS.get(line.lower())
    return next((button for button in card.buttons if button.label == label), None)


class Chat:
    """`y` answers a card that is the last thing shown, and `y2` card 2. The rest are messages."""

    def __init__(self, login: Callable[[], Login | None]) -> None:
        self.session = Session(login, self._display, adopt=True)
        self._numbers = itertools.count(1)
        self._cards: dict[str, SendMessage] = {}
        self._last = ""
        self._live = sys.stdin.isatty()

    async def talk(self) -> int:
        keyboard = Keyboard()
        if self._live:
            print("Write to Sayso. /help lists the commands, and Ctrl-D leaves.")
        while (line := await keyboard.line()) is not None:
            if not line:
                continue
            word = line.rstrip(string.digits)
            number = line.removeprefix(word) or self._last
            if number in self._cards and (button := chosen(self._cards[number], word)):
                del self._cards[number]
                if notice := await self.session.press(button):
                    print(notice)
                    continue
            else:
                await self.session.say(line)
            if not self._live:  # Piped lines take turns, so none can answer a card unseen.
                await self.session.pauses.get()
        return 0

    def _display(self, order: SendMessage | EditMessage) -> None:
        if isinstance(order, EditMessage):
            self._cards = {n: card for n, card in self._cards.items() if card.id != order.message}
            show([plain(f"({order.footer})")], sys.stdout)
            return
        if order.purpose == "card" and order.buttons:
            self._last = str(next(self._numbers))
            self._cards[self._last] = order
            hints = [f"Card {self._last}: {_choices(order)}"]
        else:
            self._last = ""
            hints = [f"Card {n} is waiting: {_choices(card, n)}" for n, card in self._cards.items()]
        show([*order.blocks, plain("\n".join(hints))], sys.stdout)


class Question:
    """The answer goes to standard output, and everything else to standard error."""

    def __init__(self, login: Callable[[], Login | None], text: str) -> None:
        self.session = Session(login, self._display, adopt=False)
        self._text = text
        self._keyboard: Keyboard | None = None

    async def talk(self) -> int:
        await self.session.say(self._text)
        while (pause := await self.session.pauses.get()).purpose == "card":
            if (button := await self.choose(pause)) is None:
                print(
                    "It is still waiting. To answer, run `sayso chat` and send /pending.",
                    file=sys.stderr,
                )
                return CARD_PENDING
            if notice := await self.session.press(button):
                print(notice, file=sys.stderr)
        return FAILED if pause.purpose == "failure" else 0

    async def choose(self, card: SendMessage) -> Button | None:
        return await self.read_choice(card) if sys.stdin.isatty() else None

    async def read_choice(self, card: SendMessage) -> Button | None:
        self._keyboard = self._keyboard or Keyboard()
        while True:
            print(
                f"{_choices(card)} ",
                end="" if sys.stdin.isatty() else "\n",
                file=sys.stderr,
                flush=True,
            )
            if (line := await self._keyboard.line()) is None:
                return None
            if button := chosen(card, line):
                return button

    def _display(self, order: SendMessage | EditMessage) -> None:
        if isinstance(order, EditMessage):
            show([plain(f"({order.footer})")], sys.stderr)
        else:
            wanted = order.purpose in ("answer", "card")
            show(order.blocks, sys.stdout if wanted else sys.stderr, asides=sys.stderr)
