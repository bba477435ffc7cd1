"""`sayso chat` and `sayso ask`."""

import asyncio
import sys
from argparse import Namespace
from functools import partial

from sayso import remote
from sayso.home import Home


def chat(home: Home, options: Namespace) -> int:
    from adapters.terminal.dialogues import Chat

    if remote.start(home):
        print("Started Sayso in the background. `sayso stop` stops it.", file=sys.stderr)
    dialogue = Chat(partial(remote.login, home))
    return asyncio.run(dialogue.session.run(dialogue.talk))


def ask(home: Home, options: Namespace) -> int:
    from adapters.terminal.dialogues import Question

    remote.start(home)
    dialogue = Question(partial(remote.login, home), " ".join(options.text))
    try:
        return asyncio.run(dialogue.session.run(dialogue.talk))
    except KeyboardInterrupt:
        print("\nThe turn goes on. `sayso ask /stop` ends it.", file=sys.stderr)
        raise
