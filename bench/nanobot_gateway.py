"""`nanobot gateway`, on the Bot API at TELEGRAM_API_URL, for which nanobot has no setting."""

import os
import sys

from telegram.ext import Application, ApplicationBuilder

if __name__ == "__main__":
    from nanobot.cli.entry import main

    address = f"{os.environ['TELEGRAM_API_URL']}/bot"
    Application.builder = staticmethod(lambda: ApplicationBuilder().base_url(address))
    sys.argv = ["nanobot", "gateway"]
    sys.exit(main())
