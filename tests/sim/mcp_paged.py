"""An MCP server on stdio whose cursor is empty, and whose result misses its schema."""

import json
import sys

SHAPE = {"type": "object", "required": ["count"]}


def answer(method, params):
    if method == "initialize":
        about = {"name": "paged", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        name = "second" if "cursor" in params else "first"
        tool = {"name": name, "inputSchema": {"type": "object"}, "outputSchema": SHAPE}
        return {"tools": [tool], "nextCursor": ""}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": "Three."}], "structuredContent": {}}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params") or {})
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            outcome = {"result": result} if result else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
