"""How long each page of the console waits for its data, with 100,000 events in the store."""

import asyncio
import statistics

from bench import aged
from tests.harness.browser import Console, chromium, link_to
from tests.harness.waiting import until
from tests.harness.world import World

PAGES = (
    "chat chat/300 approvals activity activity/artifacts activity/incidents missions "  # noqa: SIM905
    "missions/schedules missions/plans memory/roles memory memory/persona memory/skills write "
    "write/0.md usage".split()
)
_OPEN = """async ([place, field, value]) => {
    performance.clearResourceTimings();
    if (field) {
        const input = document.querySelector(`[aria-label="${field}"]`);
        input.value = value;
        input.dispatchEvent(new Event("input"));
    } else location.hash = `#/${place}`;
    await new Promise((resolve) => setTimeout(resolve, 700));
    const requests = performance.getEntriesByName(`${location.origin}/api/control`);
    if (!requests.length || document.querySelector(".loading, .problem")) throw new Error(place);
    return Math.max(...requests.map((r) => r.responseEnd)) - requests[0].startTime;
}"""
"""From a page's first request to the end of its last answer, by the browser's clock."""


async def measure() -> None:
    async with World() as world, chromium() as browser:
        assistant = world.assistant
        print(f"{aged.fill(assistant.home, 13_100, 1000, 50):,} events")
        assistant.workspace.mkdir()
        for number in range(1000):
            (assistant.workspace / f"{number}.md").write_text("A line of a note.\n" * 100)
        jobs = {f"job-{n}": {"cron": "0 7 1 1 *", "prompt": "Say hello."} for n in range(20)}
        assistant.configure(triggers=jobs)
        await world.start()
        with assistant.database() as db:
            indexed = "SELECT max(event) = (SELECT max(event) FROM recall_lines) FROM entries"
            await until(lambda: db.value(indexed), patience=300)
            words = " ".join(db.value("SELECT body FROM contents WHERE event = 1").split()[:3])
        console = Console(page := await browser.new_page())
        await console.enter(await link_to(assistant))
        await console.go("memory/skills")
        views = [(place, "", "") for place in PAGES]
        views.insert(2, ("chat search", "Search conversations", words))
        views[5:5] = [
            ("activity, failed", "State", "failed"),
            ("and webhooks", "Source", "webhook"),
        ]
        times = {view: list[float]() for view in views}
        for _ in range(5):
            for view in views:
                times[view].append(await page.evaluate(_OPEN, view))
            await page.reload()
            await console.sees("Health")
        for (name, *_), each in times.items():
            print(f"{name:20} median {statistics.median(each):4.0f} ms, worst {max(each):4.0f} ms")


if __name__ == "__main__":
    asyncio.run(measure())
