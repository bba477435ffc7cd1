"""The command line, and the chat in a terminal."""

import asyncio
import json
import signal

import psutil
import pytest

from tests.harness.model import Held, call, say
from tests.harness.terminal import Terminal
from tests.harness.waiting import until


async def test_ask_prints_the_answer_alone_on_standard_output(assistant, model):
    model.will(call("fs_read", path="."), say("Nothing \x1b[2Jthere."))

    asked = await assistant.cli("ask", "What", "is", "there?")
    assert (asked.code, asked.out) == (0, "Nothing \ufffd[2Jthere.\n")
    assert asked.err.startswith("▣ ran fs.read")


async def test_ask_fails_when_the_turn_does(assistant, model):
    model.fail(401)

    asked = await assistant.cli("ask", "Hello")
    assert (asked.code, asked.out) == (1, "")
    assert "refused the key. Correct OPENAI_API_KEY" in asked.err


async def test_two_terminals_each_get_their_own_answer(assistant):
    answers = await asyncio.gather(assistant.cli("ask", "One"), assistant.cli("ask", "Two"))

    assert [answer.out for answer in answers] == ["You said: One\n", "You said: Two\n"]


async def test_ask_leaves_a_card_pending_and_the_chat_answers_it(assistant, model, documents):
    model.will(call("fs_write", path="~/documents/new.md", content="x"), say("Written."))

    asked = await assistant.cli("ask", "Write it", stdin="y\n")
    assert asked.code == 3
    assert "needs your say-so" in asked.out
    assert list(documents.iterdir()) == []

    async with Terminal(assistant) as terminal:
        await terminal.shows("Write to Sayso")
        terminal.types("/pending")
        await terminal.shows("[y] Approve")
        terminal.types("y")
        await terminal.shows("Written.")
    assert (documents / "new.md").exists()


async def test_any_card_can_be_answered_by_number_and_none_by_accident(assistant, model, documents):
    model.will(*(call("fs_write", path=f"~/documents/{name}", content="x") for name in "ab"))
    async with Terminal(assistant) as terminal:
        for number in "12":
            terminal.types("Write one")
            await terminal.shows(f"Card {number}: [y] Approve")
        terminal.types("Hello")
        await terminal.shows("Card 1 is waiting")
        terminal.types("yes")
        await terminal.shows("You said: yes")

        terminal.types("y1")
        await terminal.shows("ran fs.write")
        terminal.types("n2")
        await terminal.shows("you denied fs.write")
    assert [path.name for path in documents.iterdir()] == ["a"]


async def test_an_answer_waits_for_a_terminal_that_has_gone(assistant, model):
    held = Held(say("Kept for you."))
    model.will(held)
    async with Terminal(assistant) as terminal:
        terminal.types("Something slow")
        await held.asked.wait()
    held.release.set()

    async with Terminal(assistant) as terminal:
        await terminal.shows("Kept for you.")


@pytest.mark.fresh
async def test_start_status_and_stop(assistant):
    assert (await assistant.cli("status")).code == 1
    assert await assistant.status() == {"running": False}

    started = await assistant.cli("start")
    assert (started.code, "Model: openai/sim-model" in started.out) == (0, True)
    daemon = psutil.Process((await assistant.status())["pid"])
    family = [daemon, *daemon.children(recursive=True)]
    assert (await assistant.cli("stop")).out == "Stopped.\n"

    await until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
    assert (await assistant.cli("stop")).out == "Sayso was not running.\n"
    assert assistant.home.stat().st_mode & 0o777 == 0o700


@pytest.mark.fresh
async def test_the_chat_starts_a_daemon_and_instances_share_nothing(assistant):
    chat = await assistant.cli(stdin="Hello\n/status\n")
    assert "You said: Hello" in chat.out

    other = await assistant.cli("--instance", "work", "status", "--json")
    assert json.loads(other.out) == {"running": False}


@pytest.mark.fresh
async def test_children_die_with_the_daemon_and_never_hold_its_secrets(world, telegram, discord):
    assistant = world.assistant
    (assistant.user / "orjson.py").write_text("raise SystemExit('imported from this folder')")
    await world.start()
    children = assistant.children()
    for child in children:
        exposed = " ".join([*child.cmdline(), *child.environ().values()])
        assert not any(s in exposed for s in (telegram.sim.token, discord.sim.token, "model-key"))

    await assistant.stop(signal.SIGKILL)
    await until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))


@pytest.mark.fresh
@pytest.mark.parametrize(
    ("answer", "said"), [("y", "The sandbox counts 2 items."), ("n", "I wrote nothing.")]
)
async def test_rehearse_plays_a_round_and_leaves_nothing(assistant, answer, said, bubblewrap):
    scratch = assistant.user / "tmp"
    scratch.mkdir()
    assistant.env["TMPDIR"] = str(scratch)

    async with Terminal(assistant, "rehearse") as terminal:
        await terminal.shows("+milk")
        await terminal.shows("[y] Approve")
        terminal.types(answer)
        await terminal.shows("[scripted model]")
        await terminal.shows(said)
        await terminal.shows("The log is whole")
        assert await terminal.process.wait() == 0

    assert list(scratch.iterdir()) == []
    assert [path.name for path in assistant.home.iterdir()] == ["sayso.toml"]


@pytest.mark.fresh
async def test_rehearse_uses_the_file_tools_where_there_is_no_sandbox(assistant):
    from sayso.broker import find_server

    played = await assistant.cli("rehearse", PATH="/nowhere", SAYSO_NATS_SERVER=find_server())

    assert played.code == 0
    assert "I read shopping.txt, and it has 2 items" in played.out
    assert "No sandbox works" in played.out
    assert "Docker" in played.out
