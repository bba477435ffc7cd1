"""The Discord adapter's process."""

if __name__ == "__main__":
    from adapters.discord.adapter import Discord
    from adapters.process import main

    main(Discord)
