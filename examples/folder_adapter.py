"""A Sayso adapter whose platform is a folder. It needs only nats-py. See docs/adapters.md.

Move NAME.txt into FOLDER/in to send a message, or NAME.tap, holding a button's token, to press
that button. Each reply is a file in FOLDER/out. Whoever can write there speaks as the user "me".
"""

import asyncio
import contextlib
import json
import logging
import os
import ssl
import sys
import threading
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg

Json = dict[str, Any]


class Adapter:
    def __init__(self, briefing: Json) -> None:
        self.login, self.pulse = briefing["login"], briefing["pulse_seconds"]
        folder = Path(briefing["settings"]["folder"]).expanduser()
        self.inbox, self.outbox = folder / "in", folder / "out"
        self.bus = Client()
        self.operator: str | None = None

    async def run(self) -> None:
        for folder in (self.inbox, self.outbox):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        prefix, name = self.login["prefix"], self.login["user"]
        await self.bus.connect(
            self.login["urls"] or self.login["url"],
            user=self.login["name"] or name,
            tls=self.tls() if self.login["url"].startswith("tls://") else None,
            password=self.login["password"],
            inbox_prefix=f"{prefix}.inbox.{name}",
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            reconnected_cb=self.greet,
        )
        await self.bus.subscribe(f"{prefix}.out.{name}._", cb=self.obey)
        await self.greet()
        await asyncio.gather(self.watch(), self.report())

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.login["ca"] or None)
        if certificate := self.login["certificate"]:
            context.load_cert_chain(certificate, self.login["certificate_key"] or None)
        return context

    async def submit(self, event: Json) -> Json:
        """Send the same event again and again, until it is stored or refused."""
        subject = f"{self.login['prefix']}.in.{self.login['user']}"
        while True:
            with contextlib.suppress(errors.Error):
                data = json.dumps(event, ensure_ascii=False).encode()
                ack: Json = json.loads((await self.bus.request(subject, data, timeout=2)).data)
                self.operator = ack.get("operator") or self.operator
                if ack["outcome"] != "later":
                    return ack
            await asyncio.sleep(0.2)

    async def greet(self) -> None:
        ack = await self.submit({"kind": "hello", "protocol": 1, "account": "a folder"})
        if ack["outcome"] == "refused":
            os._exit(78)

    async def report(self) -> None:
        while True:
            await self.submit({"kind": "health.reported"})
            await asyncio.sleep(self.pulse)

    async def watch(self) -> None:
        while True:
            for file in sorted([*self.inbox.glob("*.txt"), *self.inbox.glob("*.tap")]):
                await self.submit(self.event(file))
                file.unlink()  # Only now, so that a crash loses nothing.
            await asyncio.sleep(0.1)

    def event(self, file: Path) -> Json:
        # Sayso turns down more than 100,000 characters with an answer. The bus would not carry all.
        stat, text = file.stat(), file.read_text("utf-8", "replace").strip()[:100_001]
        event = {"id": f"{stat.st_ino}.{stat.st_mtime_ns}", "chat": "folder", "sender": "me"}
        if self.operator is None:
            return event | {"kind": "pairing.attempted", "code": text}
        if file.suffix == ".tap":
            return event | {"kind": "button.pressed", "token": text}
        return event | {"kind": "message.received", "text": text, "sent_at": stat.st_mtime}

    async def obey(self, request: Msg) -> None:
        order = json.loads(request.data)
        if order["kind"] == "hello.wanted":
            await self.greet()
        if request.reply:  # What needs no answer, such as typing, may be dropped.
            await request.respond(json.dumps(self.carry_out(order)).encode())

    def carry_out(self, order: Json) -> Json:
        if (
            order["kind"] == "message.send"
        ):  # A repeated order has the same name, so it is one file.
            name = f"{quote(order['id'], safe='')}.txt"
            ending = [f"[{button['label']}] {button['token']}" for button in order["buttons"]]
        elif order["kind"] == "message.edit":
            name, ending = Path(order["message"]).name, [order["footer"]]
        else:
            return {"outcome": "never", "reason": "This adapter does not know that order."}
        text = "\n\n".join([*(block["text"] for block in order["blocks"]), *ending])
        try:
            (self.outbox / ".draft").write_text(text + "\n", "utf-8")
            (self.outbox / ".draft").replace(self.outbox / name)
        except OSError as error:
            return {"outcome": "later", "reason": f"The folder takes no file: {error.strerror}."}
        return {"outcome": "delivered", "message": name}


def end_with_sayso() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


if __name__ == "__main__":
    logging.getLogger("nats").setLevel(logging.CRITICAL)  # Sayso reports an outage itself.
    adapter = Adapter(json.loads(sys.stdin.buffer.readline()))
    threading.Thread(target=end_with_sayso, daemon=True).start()
    asyncio.run(adapter.run())
