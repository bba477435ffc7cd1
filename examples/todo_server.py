"""An MCP server that keeps a to-do list in a text file. To try it, from a checkout:

scripts/run mcp add todo -- .venv/bin/python examples/todo_server.py ~/todo.txt
"""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("todo")
todo = Path(sys.argv[1])


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def show() -> str:
    """List what is to be done."""
    return todo.read_text(encoding="utf-8") if todo.exists() else "Nothing."


@server.tool()
def add(item: str) -> str:
    """Add one thing to do."""
    with todo.open("a", encoding="utf-8") as file:
        print(" ".join(item.split()), file=file)
    return "Added."


if __name__ == "__main__":
    server.run()
