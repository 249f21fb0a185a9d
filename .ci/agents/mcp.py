"""An MCP server on standard input and output, with one tool."""

import json
import sys

RESULTS: dict[str, object] = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "tracker", "version": "1"}},
    "tools/list": {"tools": [{"name": "count", "description": "Counts tickets.", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "seventeen tickets"}]},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULTS.get(request["method"], {})}), flush=True)
