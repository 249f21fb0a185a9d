"""A repository with one contract, and a server on loopback for the built-in agent to talk to."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FORMATS = ("chat", "responses", "messages")
KEY = "dummy-key-0123456789"
REVIEW = "The kettle broke on the first day, and nobody answered my mail."
CONTRACT = """### Requires

- `review.txt`: a customer's review

### Maintains

#### mood

One word for the review: "happy" or "unhappy".
"""
BY_BLOCK = """### Requires

- `./review.md`: a customer's review

### Maintains

The same page, in capitals.

### Runtime

- `publish`: `loud.md`
- `by`: `block`
"""


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: Json


@dataclass
class Pass:
    exit: int
    said: str
    receipt: Json
    truth: str

    def tokens(self) -> Json:
        return self.receipt.get("cost", {}).get("tokens", {})


def reconcile(binary: str, wire: str, url: str, by_block: bool = False, **variables: str) -> Pass:
    """Renders the contract once, in a new repository, with a dummy key and an empty home."""
    with tempfile.TemporaryDirectory() as top:
        repo = Path(top, "repo")
        (repo / "src").mkdir(parents=True)
        (repo / ("review.md" if by_block else "review.txt")).write_text(REVIEW)
        (repo / "src/mood.prose.md").write_text(BY_BLOCK if by_block else CONTRACT)
        env = {"PATH": os.environ["PATH"], "HOME": top, "OPENPROSE_DEFAULT_MODEL": "test-model", **variables}
        if wire == "messages":
            env |= {"OPENPROSE_AGENT": "anthropic", "ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
        else:
            env |= {"OPENPROSE_AGENT": "openai", "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENPROSE_OPENAI_API": wire}

        def run(*command: str) -> subprocess.CompletedProcess[str]:
            return subprocess.run(command, cwd=repo, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

        set_up = "git init -q && git add -A && git -c user.name=T -c user.email=t@example.invalid commit -qm Job"
        run("sh", "-c", set_up).check_returncode()
        ended = run(binary, "reconcile")
        run(binary, "verify").check_returncode()
        ledger = repo / "state/world-model/mood/receipts.jsonl"
        receipt = json.loads(ledger.read_text()) if ledger.exists() else {}
        return Pass(ended.returncode, ended.stdout, receipt, run(binary, "show", "mood").stdout)


@contextmanager
def serving(answer: Callable[[Request], tuple[int, Json]]) -> Iterator[str]:
    """Gives the address of a server that answers each POST with a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, format: str, *args: Any) -> None:
            pass

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = answer(Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body))
            text = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def report(name: str, wrong: list[str], note: str = "") -> bool:
    print(f"{'FAIL' if wrong else 'ok':4} {name} {note}", *wrong, sep="\n     ", flush=True)
    return not wrong
