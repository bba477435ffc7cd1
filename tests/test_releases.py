"""What each release stored opens whole. Never edit tests/releases: add a migration."""

import json
import shutil
import time
import tomllib
from pathlib import Path

import pytest

from sayso.settings import load
from tests.harness.model import call, say

RELEASES = Path(__file__).with_name("releases")
KEPT = "sayso.toml", "profile.md", "store.db", "key", "head"
PASSPHRASE = "only for this fixture"
_OF_USERS = """events contents secrets conversations entries turns calls approvals grants artifacts
    blobs memories amendments jobs spending"""


def tables_of(db):
    return {name: db.value(f"SELECT count(*) FROM {name}") for name in _OF_USERS.split()}


def settings_of(path):
    return load(path).model_dump(mode="json", exclude_unset=True)


@pytest.fixture(params=sorted(folder.name for folder in RELEASES.glob("*")))
def release(request):
    return RELEASES / request.param


@pytest.fixture
def facts(release):
    return json.loads((release / "facts.json").read_text())


@pytest.mark.fresh
@pytest.mark.refusals  # A new simulator lacks the card's first copy.
async def test_a_released_home_opens_whole_and_carries_on(
    bubblewrap, world, assistant, telegram, model, release, facts
):
    assert settings_of(release / "sayso.toml") == facts["settings"]
    simulators, assistant.settings = assistant.settings, {}
    for name in KEPT:
        shutil.copy(release / name, assistant.home)
    assistant.configure(**tomllib.loads((release / "sayso.toml").read_text()))
    assistant.configure(**simulators)
    assert "The log is whole" in (await assistant.cli("audit", "verify")).out
    with assistant.database() as db:
        assert tables_of(db) == facts["tables"]
    with assistant.database() as db, db.transaction():
        db.change("DELETE FROM inbox")  # A new simulator numbers its messages from one again.

    assistant.shift_clock(shift := facts["at"] - time.time())
    await world.start()
    await telegram.says("/pending")
    model.will(
        call("shell_exec", command="date"), call("memory_read", query="boiler"), say("Over.")
    )
    await telegram.presses("Approve", on=await telegram.sees_card("echo kept"))
    assert "allowed by grant" in (await telegram.sees("Over.")).text
    assert "kept" in model.requests[0].last_tool_results[0].text and "März" in model.results[0]
    assert "Answer to: Write a list" in model.context and "to erase" not in model.context
    assert "Otto" in model.requests[0].system and "Be terse." in model.requests[0].system
    assert (await assistant.cli("artifacts", "get", "1")).out == "milk\n"
    assert "boiler" in (await assistant.cli("memory", "list")).out
    assistant.shift_clock(shift + 7300)
    await telegram.sees("Call the plumber.")


@pytest.mark.fresh
async def test_a_released_backup_restores(assistant, release, facts):
    restoring = "restore", str(release / "backup")
    assert (await assistant.cli(*restoring, SAYSO_BACKUP_PASSPHRASE=PASSPHRASE)).code == 0
    assert "The log is whole" in (await assistant.cli("audit", "verify")).out
    assert "boiler" in (await assistant.cli("memory", "list")).out
    with assistant.database() as db:
        assert tables_of(db)["events"] > facts["tables"]["events"]
