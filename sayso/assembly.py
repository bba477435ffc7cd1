"""Builds the orchestrator from its parts."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping
from functools import partial
from importlib.resources import files

from orchestrator.channels.courier import Courier
from orchestrator.channels.intake import Intake
from orchestrator.channels.pairing import Pairing
from orchestrator.channels.progress import ShownLoop
from orchestrator.channels.roster import Roster
from orchestrator.control import character, memory
from orchestrator.control.chat import ChatControl
from orchestrator.control.console.activity import Activity
from orchestrator.control.console.chats import Chats
from orchestrator.control.console.documents import Documents
from orchestrator.control.console.door import Door
from orchestrator.control.console.metrics import metrics
from orchestrator.control.conversations import Conversations
from orchestrator.control.desk import CONSULTING, Desk
from orchestrator.control.records import Records
from orchestrator.control.reins import Reins
from orchestrator.control.reviews import Reviews
from orchestrator.control.status import Status
from orchestrator.control.usage import ModelChoice
from orchestrator.control.watch import Watch
from orchestrator.gate.approvals import Approvals
from orchestrator.gate.grants import Grants
from orchestrator.memory.persona import Persona
from orchestrator.memory.recall import Recall
from orchestrator.models.embedding import Embedder
from orchestrator.models.panel import Panel
from orchestrator.models.settings import MAIN
from orchestrator.models.speech import Transcriber
from orchestrator.models.spending import Ledger
from orchestrator.store.database import StoreFailed
from orchestrator.store.log import NOWHERE
from orchestrator.store.outbox import Route
from orchestrator.tools.journal import Journal
from orchestrator.tools.servers import Servers
from orchestrator.turns import recovery
from orchestrator.turns.adviser import Adviser
from orchestrator.turns.asking import Asking
from orchestrator.turns.attachments import Attachments
from orchestrator.turns.attempts import Attempts
from orchestrator.turns.calls import CallTable
from orchestrator.turns.choosing import Chooser
from orchestrator.turns.chores import Chores
from orchestrator.turns.comparing import COMPARING, Comparing
from orchestrator.turns.consent import Consent
from orchestrator.turns.delegation import Delegation
from orchestrator.turns.ending import Ending
from orchestrator.turns.erasure import Eraser
from orchestrator.turns.gated import GatedRunner
from orchestrator.turns.hearing import Hearing
from orchestrator.turns.history import History
from orchestrator.turns.judging import Judge
from orchestrator.turns.live import Stage
from orchestrator.turns.loop import AgentLoop, Loop
from orchestrator.turns.scheduler import Scheduler
from orchestrator.turns.table import TurnTable
from orchestrator.turns.titles import TitledLoop
from sayso.children import LOOP
from sayso.home import Home
from sayso.settings import Settings, read_text
from sayso.toolbox import Toolbox
from sayso.unattended import Unattended
from wire.bus import Bus
from wire.console import GetMetrics
from wire.control import GetUsage

log = logging.getLogger(__name__)
_CRASHING = {"daemon": "Sayso keeps crashing, or being killed. See its log, and the system's."}


class Orchestrator:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        toolbox: Toolbox,
        bus: Bus,
        panel: Panel,
        operators: Mapping[str, str | None],
    ) -> None:
        limits = settings.limits
        bench, roles, tools = toolbox.bench, toolbox.roles, toolbox.registry
        store = bench.store
        self.roster = roster = Roster(store, operators)

        turns, history = TurnTable(store.db), History(store)
        calls, approvals = CallTable(store, history), Approvals(store, limits.card_seconds)
        grants = Grants(store, limits.grant_days * 86_400)
        ending = Ending(store, turns, calls, history, approvals)
        judge = Judge(bench, roles, grants, turns, calls, history)

        def for_cards(route: Route) -> Route:
            return roster.for_cards(turns.private(route))

        asking = Asking(store, tools, judge, approvals, for_cards)
        stage, journal = Stage(), bench.use(Journal)
        runner = GatedRunner(store, calls, approvals, tools, judge, asking, stage)
        self._persona, self._recall = bench.use(Persona), bench.use(Recall)
        consent = Consent(store, turns, approvals, bench.use(Ledger), for_cards)
        chooser, attempts = Chooser(store, turns, panel, consent), Attempts(store, consent, stage)
        adviser = Adviser(
            store, history, tools, _charter(home), self._persona.prompt, chooser, attempts
        )
        attachments = Attachments(bench, Transcriber(settings.transcription, store.secrets.own))
        hearing = Hearing(
            store, turns, calls, history, ending, attachments, settings.zone, self._recall.unasked
        )
        chores = Chores(bench, ending, adviser).by_cause()
        chores[COMPARING] = Comparing(adviser, ending, roles).compare
        chores[CONSULTING] = partial((desk := Desk()).consult, ending)
        loop: AgentLoop = Loop(
            store, turns, calls, history, hearing, adviser, runner, ending, journal, limits, roles,
            chores, lambda turn, records: self.unattended.runs.overrun(turn, records),
        )  # fmt: skip
        loop = TitledLoop(loop, adviser, roles) if panel.cheap else loop
        scheduler = Scheduler(
            store, ShownLoop(loop, bus, roster, stage, store.secrets), ending, limits
        )
        approvals.on_decided = ending.resume = scheduler.resume
        bench.services.append(Delegation(turns, history, scheduler))
        self.unattended: Unattended = Unattended(bench, settings, roster, scheduler, ending)
        asking.on_asked.append(self.unattended.runs.supersede)

        pairing, courier = Pairing(), Courier(store, bus, roster.channels)
        status = Status(store, roster, pairing, approvals, bench, panel.seats[MAIN].name)
        status.register(desk)
        Records(store).register(desk)
        toolbox.register(desk)
        chat = ChatControl(store, scheduler, status)
        Reins(store, scheduler, approvals, grants, roles).register(chat)
        Conversations(store, scheduler, chat)
        memory.add_commands(chat)
        character.add_commands(chat, roles)
        chat.add(
            "model", ModelChoice(store, panel, roles, chat).command, "list the models, or switch"
        )
        chat.add(
            "usage", lambda _, caller: chat.consult(caller, GetUsage()), "show what it has cost"
        )
        Reviews(store, scheduler, panel).register(chat)
        self.unattended.register(desk, chat)
        self.door = Door(store, roster, bus)
        chats = Chats(store, turns, calls, approvals, self._recall.index, roster, chat)
        for page in (self.door, chats, Activity(store, turns), Documents(bench, scheduler)):
            page.register(desk)
        desk.register(GetMetrics, lambda request: metrics(status))
        self._intake = Intake(
            store, roster, pairing, courier, turns, scheduler, roles, limits.queued_turns, chat
        )
        self._bus, self._desk, self._sandbox = bus, desk, bench.sandbox
        self._journal, self._keep = journal, settings.keep
        self._approvals, self._courier, self._scheduler = approvals, courier, scheduler
        self.watch = Watch(store, roster, courier, limits.incident_seconds)
        self._store, self._limits = store, limits
        self._crashes = recovery.recover(store, ending)
        self.watch.probes.append(lambda: _CRASHING if self._crashes >= LOOP else {})
        self.watch.probes += [bench.use(Servers).troubles, self.unattended.troubles]
        self.unattended.runs.jobs.declare(settings.triggers)
        embedder = bench.use(Embedder)
        self.watch.probes.append(
            lambda: {"embedding": embedder.trouble} if embedder.trouble else {}
        )

    async def start(self) -> None:
        with contextlib.suppress(StoreFailed):
            await self._journal.recover()
        self._courier.start()
        self._scheduler.start()
        await self._bus.serve(self._bus.subjects.inbound("*"), self._intake.receive)
        await self._bus.serve(self._bus.subjects.control("*"), self._desk.receive)

    async def find_sandbox(self) -> None:
        await self._sandbox.problem()
        log.info("Sandbox: %s", self._sandbox.state)

    async def keep_time(self) -> None:
        """Look at stored deadlines often, since one long sleep would miss a change of clock."""
        limits, awake = self._limits, 0.0
        tick = min(
            limits.card_seconds / 2, limits.nudge_seconds / 2, limits.incident_seconds / 4, 10
        )
        while True:
            with contextlib.suppress(StoreFailed):
                self._approvals.expire()
                self._persona.publish()
                self._approvals.nudge(limits.nudge_seconds, self.roster.reachable())
                if self._crashes and awake > limits.incident_seconds:
                    recovery.note_steady(self._store)
                    self._crashes = 0
            self.watch.tick(tick if awake else 0)
            await asyncio.sleep(tick)
            awake += tick

    async def keep_house(self) -> None:
        while True:
            with contextlib.suppress(StoreFailed):
                erased = False
                if days := self._keep.history_days:
                    oldest = time.time() - days * 86_400
                    erased = await Eraser(self._store).older_than(oldest, NOWHERE)
                await self._journal.sweep(thorough=erased)
            await asyncio.sleep(3600)

    async def keep_index(self) -> None:
        while True:
            with contextlib.suppress(StoreFailed):
                await self._recall.index.catch_up()
            await asyncio.sleep(3600)

    async def close(self) -> None:
        await self._scheduler.close()
        await self._courier.close()
        with contextlib.suppress(StoreFailed):
            recovery.note_stop(self._store)


def _charter(home: Home) -> str:
    shipped = files("orchestrator.turns").joinpath("charter.md").read_text(encoding="utf-8")
    return (read_text(home.path / "charter.md") or "").strip() or shipped.strip()
