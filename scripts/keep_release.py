"""Keeps a small home, as this release writes it, in tests/releases. Later releases must open it."""

import argparse
import asyncio
import json
import shutil
import time
from pathlib import Path
from typing import Any

from tests.harness.model import call, say
from tests.harness.waiting import until
from tests.harness.world import World
from tests.test_releases import KEPT, PASSPHRASE, RELEASES, settings_of, tables_of

SETTINGS = {
    "timezone": "Europe/Madrid",
    "model": {"price_in": 3, "price_out": 15, "fallback": ["spare"]},
    "models": {"spare": {"provider": "ollama", "name": "small", "base_url": "http://127.0.0.1:9"}},
    "roles": {
        "default": {
            "ask": ["shell.exec"],
            "reflect": True,
            "net_allowlist": ["https://a.example/"],
        },
        "reader": {"fs_mode": "ro", "tools": ["fs.*"]},
    },
    "spending": {"day_dollars": 2},
    "memory": {"recall_tokens": 300},
    "keep": {"undo_days": 30},
    "limits": {"steps": 20},
    "console": {"idle_minutes": 30},
    "actions": {"uptime": {"command": ["uptime"], "free": True}},
    "mcp": {"notes": {"url": "https://mcp.example/mcp"}},
    "triggers": {"water": {"cron": "0 9 * * 1", "say": "Water the plants."}},
}


async def live(world: World, operator: Any) -> None:
    async def turn(text: str, *calls: Any, tap: str = "") -> None:
        world.model.will(*calls, say(f"Answer to: {text}"))
        await operator.says(text)
        if tap:
            await operator.presses(tap, on=await operator.sees_card())
        await operator.sees("Answer to")

    await turn(
        "My boiler is serviced in März", call("memory_write", topic="boiler", content="März")
    )
    await turn("Write a list", call("fs_write", path="list.md", content="milk\n"))
    await turn("Say the date", call("shell_exec", command="date"), tap="Always")
    await turn("Remind me", call("job_add", say="Call the plumber.", at="2h"))
    change = call("self_propose", target="persona", content="Be terse.", reason="Asked for.")
    await turn("Be terse", change, tap="Approve")
    await turn("Something to erase")
    await operator.says("/redact")
    await operator.sees("Erased")
    world.model.will(call("shell_exec", command="echo kept"))
    await operator.says("Wait for my tap")
    await operator.sees_card()
    await world.settled()


async def keep(name: str, user: Path) -> None:
    async with World(user) as world:
        assistant, operator = world.assistant, await world.operator("telegram")
        assistant.configure(**SETTINGS)
        (assistant.home / "profile.md").write_text("Your name is Otto.\n")
        await assistant.cli("secret", "set", "EXAMPLE", stdin="not a real secret")
        await world.start()
        await live(world, operator)
        await until(lambda: not operator.sim._updates.pending)
        await assistant.stop()
        (folder := RELEASES / name).mkdir(parents=True)
        await assistant.cli("backup", str(folder / "backup"), SAYSO_BACKUP_PASSPHRASE=PASSPHRASE)
        with assistant.database() as db:
            facts = {"at": time.time(), "tables": tables_of(db)}
        facts["settings"] = settings_of(assistant.home / "sayso.toml")
        (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
        for file in KEPT:
            shutil.copy(assistant.home / file, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the release's version")
    parser.add_argument("user", type=Path, help="a new folder, whose path the store will hold")
    asyncio.run(keep(**vars(parser.parse_args())))
