"""Listens on Discord's gateway, catches up on what it missed, and sends."""

import asyncio
import contextlib
import hashlib
import math
import time
from datetime import UTC, datetime

import aiohttp
import discord
import yarl

from adapters.discord import markup
from adapters.discord.pacing import Backoff, login_pause
from adapters.discord.settings import DiscordSettings
from adapters.link import Link
from adapters.process import Briefing
from adapters.splitting import Part
from wire.codec import well_formed
from wire.inbound import ButtonPressed, Hello, Limits, MessageReceived
from wire.outbound import Button, Delivery
from wire.problem import Problem

_BAD_TOKEN = (
    "Discord refused the token. Reset it on the Bot page of the developer portal, put it in "
    "DISCORD_BOT_TOKEN, and restart."
)
_NETWORK = (aiohttp.ClientError, OSError, discord.HTTPException, discord.RateLimited)
_SPARING = "Sayso has logged in to Discord so often today that it waits, to keep the token."
_BEHIND = "Discord does not give the messages that came while Sayso was away. Trying again."
_CLOSED = (10003, 50007, 50278)  # The chat is gone, or takes no messages from us.


class Discord(discord.Client):
    limit = 2000

    def __init__(self, briefing: Briefing, link: Link) -> None:
        settings = DiscordSettings(**briefing.settings)
        discord.http.Route.BASE = settings.api_url
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.gateway_url)
        vars(discord.client)["ExponentialBackoff"] = Backoff
        discord.VoiceClient.warn_nacl = False
        super().__init__(
            intents=discord.Intents(guilds=True, dm_messages=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            member_cache_flags=discord.MemberCacheFlags.none(),
            guild_ready_timeout=0.05,
            max_ratelimit_timeout=30,
        )
        self._token = briefing.token.removeprefix("Bot ")
        self._down = f"Discord does not answer at {settings.api_url}. Trying again."
        self._link = link
        self._arrivals: asyncio.Queue[discord.Message | None] = asyncio.Queue()
        """Messages in order. None marks a new session, before which some may have been missed."""
        self._online = False
        self._behind = False
        """Catching up has failed, so the cursor must stay where it is."""
        self._logged_in = False
        self._identify_at: float | None = None

    async def listen(self) -> None:
        await self._log_in()
        assert self.user
        await self._link.greet(Hello(limits=Limits(typing_seconds=10), account=self.user.name))
        jobs = (self._stay_connected(), self._pass_on_arrivals(), self._report())
        await asyncio.gather(*jobs)

    async def _log_in(self) -> None:
        if not (self._token.isascii() and self._token.isprintable()):
            raise Problem(_BAD_TOKEN)
        pause = 0.25
        while not self._logged_in:
            try:
                await self.login(self._token)
                self._logged_in = True
            except discord.LoginFailure:
                raise Problem(_BAD_TOKEN) from None
            except _NETWORK:
                pause = min(2 * pause, 30)
                await self._link.wait_out(self._down, pause)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        """Discord counts our logins, so its count holds across our restarts and crashes."""
        if self._identify_at is None:
            pause = 5.0
            with contextlib.suppress(discord.GatewayNotFound, *_NETWORK):
                *_, limit = await self.http.get_bot_gateway()
                pause = login_pause(limit["remaining"], limit["reset_after"] / 1000)
            self._identify_at = time.monotonic() + pause
            if not initial and pause < 5:  # One login in five seconds.
                await asyncio.sleep(5)
        await self._link.wait_out(_SPARING, self._identify_at - time.monotonic())

    async def _stay_connected(self) -> None:
        await self.before_identify_hook(None, initial=True)  # The library allows it only a minute.
        try:
            await self.connect()
        except (discord.ConnectionClosed, discord.PrivilegedIntentsRequired) as closed:
            code = getattr(closed, "code", 4014)
            if code == 4004:
                raise Problem(_BAD_TOKEN) from None
            if 4010 <= code <= 4014:
                raise Problem(f"Discord closed the gateway for good, with code {code}.") from None
        except AttributeError:  # How the library reports a first connection that failed.
            await self._link.report(self._down)
        raise ConnectionError("the gateway connection has ended")

    async def on_connect(self) -> None:
        self._identify_at = None
        self._arrivals.put_nowait(None)
        await self.on_resumed()

    async def on_resumed(self) -> None:
        self._online = True
        await self._link.report(_BEHIND * self._behind)

    async def on_disconnect(self) -> None:
        self._online = False
        await self._link.report(self._down)

    async def on_message(self, message: discord.Message) -> None:
        self._arrivals.put_nowait(message)

    async def on_interaction(self, tap: discord.Interaction) -> None:
        if tap.type is not discord.InteractionType.component or not tap.data:
            return
        press = ButtonPressed(
            id=f"tap:{tap.id}",
            sender=str(tap.user.id),
            token=str(tap.data.get("custom_id")),
            message=str(tap.message.id) if tap.message else "",
        )
        if not self._link.heeds(press.sender):
            return
        storing = asyncio.create_task(self._link.press(press))
        with contextlib.suppress(*_NETWORK):
            await tap.response.defer()  # Within three seconds, whatever the orchestrator is doing.
            if notice := await storing:
                await tap.followup.send(notice, ephemeral=True)
        await storing

    async def _report(self) -> None:
        while True:
            await asyncio.sleep(self._link.pulse_seconds)
            # The library closes a gateway whose heartbeats go unanswered.
            alive = self._online and math.isfinite(self.latency)
            if self._identify_at is None or self._identify_at < time.monotonic():
                await self._link.report(_BEHIND * self._behind if alive else self._down)
            if self._behind and self._arrivals.empty():
                self._arrivals.put_nowait(None)

    async def _pass_on_arrivals(self) -> None:
        while True:
            message = await self._arrivals.get()
            if message is None or self._behind:
                await self._catch_up()
            if message:
                await self._pass_on(message, in_order=not self._behind)

    async def _catch_up(self) -> None:
        """Read what the operator wrote while we had no session.

        Later arrivals wait for this, unless Discord flatly refuses.
        """
        pause = 0.25
        while (operator := self._link.operator) is not None:
            paired = discord.utils.time_snowflake(datetime.fromtimestamp(self._link.paired_at, UTC))
            try:
                chat = await self.create_dm(discord.Object(operator))
                after = discord.Object(self._link.cursors.get(str(chat.id), paired))
                async for message in chat.history(after=after, limit=None):
                    await self._pass_on(message, in_order=True)
            except _NETWORK as error:
                self._behind = True
                await self._link.report(_BEHIND)
                if (delivery := self.explain(error)) and delivery.outcome == "never":
                    return
                pause = min(2 * pause, 30)
                await asyncio.sleep(pause)
            else:
                if self._behind:
                    self._behind = False
                    await self._link.report()
                return

    async def _pass_on(self, message: discord.Message, *, in_order: bool) -> None:
        if message.guild or message.author.bot or message.is_system():
            return
        forwarded = message.message_snapshots
        await self._link.message(
            MessageReceived(
                id=str(message.id),
                chat=str(message.channel.id),
                sender=str(message.author.id),
                text=well_formed("\n".join([message.content, *(f.content for f in forwarded)])),
                sent_at=message.created_at.timestamp(),
                typed=not forwarded,
                cursors={str(message.channel.id): str(message.id)} if in_order else {},
            )
        )

    def render(self, part: Part) -> str:
        return markup.render(part)

    async def send(self, chat: str, part: Part, buttons: list[Button], key: str) -> str:
        view = discord.ui.View(timeout=None)
        for button in buttons:
            view.add_item(discord.ui.Button(label=button.label, custom_id=button.token))
        view.stop()  # Taps are read in on_interaction, so the library need not remember it.
        nonce = hashlib.sha256(key.encode()).hexdigest()[:25]  # Discord drops a repeat of it.
        sent = await self._chat(chat).send(
            self.render(part), view=view, nonce=nonce, suppress_embeds=True
        )
        return str(sent.id)

    async def edit(self, chat: str, message: str, part: Part) -> None:
        with contextlib.suppress(discord.NotFound):
            old = self._chat(chat).get_partial_message(int(message))
            await old.edit(content=self.render(part), view=None)

    async def typing(self, chat: str) -> None:
        await self._chat(chat).typing()

    def explain(self, error: Exception) -> Delivery | None:
        if isinstance(error, discord.HTTPException) and error.status in (400, 403, 404):
            reason = f"Discord refused it, with code {error.code}."
            return Delivery(outcome="never", reason=reason, whole_chat=error.code in _CLOSED)
        if isinstance(error, _NETWORK):
            reason = f"Discord did not take it ({type(error).__name__})."
            return Delivery(
                outcome="later", reason=reason, retry_after=getattr(error, "retry_after", 0)
            )
        return None

    def _chat(self, chat: str) -> discord.PartialMessageable:
        if not self._logged_in:
            raise ConnectionError("not logged in yet")
        return self.get_partial_messageable(int(chat))
