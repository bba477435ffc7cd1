"""The terminal. This adapter runs inside the `sayso` or `sayso ask` process."""
