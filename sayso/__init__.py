"""The command line and the daemon: the one place where the parts are put together."""
