"""The Discord adapter's process."""

if __name__ == "__main__":
    from wire.starting import hurry

    hurry()

    from adapters.discord.adapter import Discord
    from adapters.process import main

    main(Discord)
