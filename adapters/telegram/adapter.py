"""Polls Telegram, and sends to it."""

import asyncio
import contextlib
import re
import warnings
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, TypeVar

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, error
from telegram import LinkPreviewOptions as Previews
from telegram.request import HTTPXRequest

from adapters.link import Link
from adapters.process import Briefing
from adapters.splitting import Part, utf16_length
from adapters.telegram.settings import TelegramSettings
from wire.codec import well_formed
from wire.inbound import ButtonPressed, Hello, Limits, MessageReceived
from wire.outbound import Button, Delivery
from wire.problem import Problem

T = TypeVar("T")
Json = dict[str, Any]
_BAD_TOKEN = (
    "Telegram refused the token. Copy it from @BotFather into TELEGRAM_BOT_TOKEN, and restart."
)
_CONFLICT = (
    "Not receiving: another program is polling with this bot's token, or the bot has a webhook. "
    "Stop the other one, or give Sayso a bot of its own."
)
_MEDIA = frozenset(
    "animation audio checklist contact dice document game giveaway invoice location "  # noqa: SIM905
    "paid_media photo poll sticker story venue video video_note voice".split()
)


class Telegram:
    limit = 4096

    def __init__(self, briefing: Briefing, link: Link) -> None:
        if not re.fullmatch(r"[0-9]+:[\w-]+", briefing.token, re.ASCII):
            raise Problem(
                "TELEGRAM_BOT_TOKEN should look like 123456:ABC. Copy it from @BotFather."
            )
        warnings.filterwarnings("ignore", module=r"(adapters\.)?telegram")
        self._url = TelegramSettings(**briefing.settings).api_url
        self._link = link
        self._pulse = int(min(link.pulse_seconds, 50))
        http = HTTPXRequest(read_timeout=20, write_timeout=20, connect_timeout=10)
        self._bot = Bot(
            briefing.token,
            base_url=f"{self._url}/bot",
            base_file_url=f"{self._url}/file/bot",
            request=http,
            get_updates_request=http,
        )
        self._answering: set[asyncio.Task[None]] = set()
        self._known = False
        """The server has once recognised the token."""

    async def listen(self) -> None:
        me = await self._persist(self._bot.get_me)
        self._known = True
        link = f"https://t.me/{me.username}?start="
        limits = Limits(typing_seconds=5)
        await self._link.greet(Hello(limits=limits, account=f"@{me.username}", pairing_link=link))
        # The library's own poller confirms updates before they are handled, and its parser
        # fails a whole batch for one update. So we poll, and read plain dictionaries.
        query: Json = {"allowed_updates": ["message", "callback_query"], "timeout": 0}

        async def poll() -> list[Json]:
            wait = self._pulse + 15
            updates: list[Json] = await self._bot.do_api_request(
                "getUpdates", query, read_timeout=wait
            )
            return updates

        while True:
            updates = await self._persist(poll)
            for update in updates:
                with contextlib.suppress(KeyError, TypeError, ValueError):  # Not a shape we know.
                    await self._pass_on(update, me.id)
            query["timeout"] = self._pulse
            if updates:  # This confirms them. Ids can restart lower, so it is not a maximum.
                query["offset"] = updates[-1]["update_id"] + 1
            await self._link.report()

    async def _persist(self, call: Callable[[], Awaitable[T]]) -> T:
        pause = 0.25
        while True:
            try:
                return await call()
            except error.TelegramError as fault:
                if isinstance(fault, error.InvalidToken):  # The library takes a 404 for one too.
                    if "Unauthorized" in fault.message:
                        raise Problem(_BAD_TOKEN) from None
                    if not self._known:
                        raise Problem(
                            f"{_BAD_TOKEN} Or {self._url} is the wrong api_url."
                        ) from None
                down = f"Telegram does not answer at {self._url}. Trying again."
                pause = min(2 * pause, 15)
                problem = _CONFLICT if isinstance(fault, error.Conflict) else down
                await self._link.wait_out(problem, max(pause, _retry_after(fault)))

    async def _pass_on(self, update: Json, bot: int) -> None:
        if tap := update.get("callback_query"):
            press = ButtonPressed(
                id=f"{bot}:tap:{tap['id']}",
                sender=str(tap["from"]["id"]),
                token=tap["data"],
                message=str(tap.get("message", {}).get("message_id", "")),
            )
            if not self._link.heeds(press.sender):
                return
            storing = asyncio.create_task(self._link.press(press))
            answering = asyncio.create_task(self._answer_tap(tap["id"], storing))
            self._answering.add(answering)
            answering.add_done_callback(self._answering.discard)
            await storing
        elif (message := update.get("message")) and message["chat"]["type"] == "private":
            text = message.get("text") or message.get("caption") or ""
            attachment = not _MEDIA.isdisjoint(message)
            if text or attachment:
                await self._link.message(
                    MessageReceived(
                        id=f"{bot}:{message['chat']['id']}:{message['message_id']}",
                        chat=str(message["chat"]["id"]),
                        sender=str(message["from"]["id"]),
                        text=well_formed(text),
                        sent_at=message["date"],
                        typed="forward_origin" not in message and "via_bot" not in message,
                    )
                )

    async def _answer_tap(self, tap: str, storing: asyncio.Task[str]) -> None:
        """Stop the button's spinner in time, whether or not the orchestrator has answered."""
        await asyncio.wait([storing], timeout=1)
        with contextlib.suppress(error.TelegramError):
            await self._bot.answer_callback_query(tap, storing.result() if storing.done() else None)

    def render(self, part: Part) -> str:
        return "\n\n".join(block.text for block in part)

    async def send(self, chat: str, part: Part, buttons: list[Button], key: str) -> str:
        row = [InlineKeyboardButton(button.label, callback_data=button.token) for button in buttons]
        keyboard = InlineKeyboardMarkup([row]) if row else None
        sent = await self._bot.send_message(int(chat), reply_markup=keyboard, **self._content(part))
        return str(sent.message_id)

    async def edit(self, chat: str, message: str, part: Part) -> None:
        try:
            await self._bot.edit_message_text(
                chat_id=int(chat), message_id=int(message), **self._content(part)
            )
        except error.BadRequest as refusal:
            if not re.search("not modified|to edit not found", refusal.message):
                raise

    async def typing(self, chat: str) -> None:
        await self._bot.send_chat_action(int(chat), "typing")

    def explain(self, fault: Exception) -> Delivery | None:
        if isinstance(fault, error.BadRequest | error.Forbidden | error.ChatMigrated):
            closed = isinstance(fault, error.Forbidden) or "chat not found" in fault.message.lower()
            reason = f"Telegram said: {fault.message[:200]}"
            return Delivery(outcome="never", reason=reason, whole_chat=closed)
        if isinstance(fault, error.TelegramError):
            reason = f"Telegram did not take it ({type(fault).__name__})."
            return Delivery(outcome="later", reason=reason, retry_after=_retry_after(fault))
        return None

    def _content(self, part: Part) -> Json:
        """Entities, and no parse mode: no text can be read as markup."""
        entities, offset = [], 0
        for block in part:
            length = utf16_length(block.text)
            if kind := {"code": "pre", "aside": "italic"}.get(block.style):
                entities.append(MessageEntity(kind, offset, length))
            offset += length + 2
        previews = Previews(is_disabled=True)  # Telegram would fetch any URL, with no click.
        return {"text": self.render(part), "entities": entities, "link_preview_options": previews}


def _retry_after(fault: error.TelegramError) -> float:
    wait = fault.retry_after if isinstance(fault, error.RetryAfter) else 0
    return wait.total_seconds() if isinstance(wait, timedelta) else wait
