"""The Telegram adapter's process."""

import sys

if __name__ == "__main__":
    from wire.starting import hurry

    hurry()
    # Our libraries load these merely because they are installed, at a cost of 25 MB.
    sys.modules.update(dict.fromkeys(("aiohttp", "cryptography", "httpx._main")))  # type: ignore[arg-type]

    from adapters.process import main
    from adapters.telegram.adapter import Telegram

    main(Telegram)
