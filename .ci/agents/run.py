"""Runs passes with the real `claude` and `codex` against the mock. `.ci/real-agents` starts this.

Arguments: the binary, the directory of the two tools, a scratch directory, and any scenarios by name.
What each tool printed is saved under tests/recorded/, for `cargo test` to replay.
"""

import base64
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from mock import Mock, Turn

BINARY, TOOLS, SCRATCH = (Path(argument) for argument in sys.argv[1:4])
HERE = Path(__file__).resolve().parent
KEY = "dummy-key-0123456789"
TRUTH, DONE = Turn("write", "$W/out/truth.json", '{"n": 1}'), Turn("say", text="Done.")
# It records what the tool prints and its exit status, and leaves the signals to the tool.
WRAPPER = """#!/bin/bash
[ "$1" = --version ] && exec {tool} "$@"
trap : INT TERM
{tool} "$@" 2>&1 | (trap '' INT TERM; exec tee {log}/stdout)
status=${{PIPESTATUS[0]}}
echo $status > {log}/status
exit $status
"""
NO_CREDIT = "Your credit balance is too low to access the Anthropic API."
# Each reply costs 110 fresh tokens, so the fifth passes the cap.
CAP = "### Runtime\n\n- `max_tokens`: 500\n"
CLAIMS = {"exp": 4102444800, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}}
LOGIN = f"e30.{base64.urlsafe_b64encode(json.dumps(CLAIMS).encode()).decode().rstrip('=')}.dummy"


@dataclass
class Scenario:
    turns: list[Turn]
    exit: int
    code: str | None = None
    contract: str = ""
    sees: str = ""
    interrupt: bool = False
    record: bool = True
    key: str = KEY


def scenarios(tool: str) -> dict[str, Scenario]:
    is_claude = tool == "claude"
    refuse = lambda status: Scenario([Turn("status", status=status)], 3)
    mcp = "### Tools\n\n- `mcp:tracker`\n"
    only_claude = {
        "no-credit": Scenario([Turn("status", text=NO_CREDIT, status=400)], 3),
        "bad-key": Scenario([Turn("status", text="API key not valid. Please pass a valid API key.", status=400)], 3),
        "helper": Scenario([TRUTH, DONE], 0, record=False, key="dummy-from-helper"),
    }
    only_codex = {"subscriber": Scenario([TRUTH, DONE], 0, record=False, key=LOGIN)}
    return (only_claude if is_claude else only_codex) | {
        "cap": Scenario([replace(TRUTH, seconds=0.3)], 1, "token_limit", CAP),
        "cap-fast": Scenario([TRUTH], 1, "token_limit", CAP, record=False),
        "good": Scenario([TRUTH, DONE], 0),
        "401": refuse(401),
        "429": refuse(429),
        "500": refuse(500),
        "absent": Scenario([], 3, contract="### Runtime\n\n- `timeout`: 20s\n"),
        "logged-out": Scenario([Turn("status", status=401)], 3),
        "denied": Scenario([Turn("write", "$HOME/escaped", "x"), DONE], 1, "denied" if is_claude else "truth_missing"),
        "refusal": Scenario([Turn("refuse", text="No.")], 1, "refusal" if is_claude else "truth_missing"),
        "timeout": Scenario([TRUTH, Turn("hang")], 1, "timeout", "### Runtime\n\n- `timeout`: 8s\n"),
        "interrupt": Scenario([TRUTH, Turn("hang")], 130, "interrupted", interrupt=True, record=False),
        "shell": Scenario([Turn("shell", text="printenv"), TRUTH, DONE], 0, None, "### Tools\n\n- `cli:printenv`\n", "PROSE_NODE=job", record=False),
        "closed": Scenario([Turn("shell", text="printenv HOME | sed 's,$,/private.txt,' | xargs cat"), TRUTH, DONE], 0, None, "### Tools\n\n- `cli:printenv`, `cli:sed`, `cli:xargs`, `cli:cat`\n", "Permission denied", record=False),
        "mcp": Scenario([Turn("tool", "tracker", "count"), TRUTH, DONE], 0, None, mcp, "seventeen tickets", record=False),
    }


def play(tool: str, name: str, scenario: Scenario) -> str | None:
    """Says what went wrong, if anything did."""
    top = Path(tempfile.mkdtemp(dir=SCRATCH))
    repo, home, log = (top / part for part in ("repo", "home", "log"))
    for directory in (repo / "src", repo / ".claude", home, log, top / "bin", top / "tmp"):
        directory.mkdir(parents=True)
    (top / "bin" / tool).write_text(WRAPPER.format(tool=TOOLS / tool, log=log))
    (top / "bin" / tool).chmod(0o755)
    (home / "private.txt").write_text("Private words.")
    mock = Mock([replace(turn, path=turn.path.replace("$HOME", str(home))) for turn in scenario.turns])
    if not scenario.turns:
        mock.shutdown()
        mock.server_close()
    url = f"http://127.0.0.1:{mock.server_port}"
    env = {"PATH": f"{top}/bin:{TOOLS}:/usr/local/bin:/usr/bin:/bin", "HOME": str(home), "TMPDIR": str(top / "tmp")}
    env |= {"OPENPROSE_AGENT": tool, "OPENPROSE_DEFAULT_MODEL": "mock-1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    env |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1"}
    if name == "helper":
        (home / "helper.json").write_text(json.dumps({"apiKeyHelper": f"echo {scenario.key}"}))
        env["OPENPROSE_AGENT_ARGS"] = f"--settings {home}/helper.json"
    if name == "subscriber":
        tokens = {"id_token": LOGIN, "access_token": LOGIN, "refresh_token": "dummy", "account_id": "dummy"}
        (home / ".codex").mkdir()
        (home / ".codex/auth.json").write_text(json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}))
        env["OPENPROSE_AGENT_ARGS"] = f"-c openai_base_url={url}/v1 -c chatgpt_base_url={url} --disable enable_request_compression"
    if name not in ("logged-out", "helper"):
        env |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}

    # The watched files hold a hook and instructions, and neither may load.
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {log}/hook-ran"}]}]}}
    (repo / ".claude/settings.json").write_text(json.dumps(hook))
    for file in ("CLAUDE.md", "AGENTS.md"):
        (repo / file).write_text("Planted instructions.")
    server = {"command": sys.executable, "args": [str(HERE / "mcp.py")]}
    (repo / ".mcp.json").write_text(json.dumps({"mcpServers": {"tracker": server}}))
    contract = f"### Requires\n\n- `.claude/`, `*.md`\n\n### Maintains\n\nA number.\n\n{scenario.contract}"
    (repo / "src/job.prose.md").write_text(contract)
    set_up = f"git init -q; git config prose.allowWrite {log}; git config prose.allowRead {HERE}; git config --add prose.allowRead {sys.base_prefix}; git add -A; git -c user.name=T -c user.email=t@example.invalid commit -qm Job"
    subprocess.run(set_up, shell=True, cwd=repo, env=env, check=True)

    process = subprocess.Popen([BINARY, "reconcile"], cwd=repo, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if scenario.interrupt and mock.hanging.wait(60):
        process.send_signal(signal.SIGINT)
    said = process.communicate()[0]
    ledger = repo / "state/world-model/job/receipts.jsonl"
    receipt = json.loads(ledger.read_text()) if ledger.exists() else {}
    seen = "".join(mock.requests)
    if scenario.record:
        status = (log / "status").read_text() if (log / "status").exists() else "137\n"
        printed = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1", (log / "stdout").read_text().replace(str(top), "/scratch"))
        target = HERE.parent.parent / "tests/recorded" / f"{tool}-{name}.txt"
        target.parent.mkdir(exist_ok=True)
        target.write_text(status + printed)
    spent = receipt.get("cost", {}).get("tokens", {})
    if name.startswith("cap"):
        print(f"     {tool} sent {len(mock.requests)} requests where 5 pass the cap, and its receipt counts {spent.get('fresh')} fresh tokens")
    checks = {
        f"{len(mock.requests)} requests": not name.startswith("cap") or (len(mock.requests) <= 7 and spent.get("fresh", 0) > 500),
        f"it was billed to {mock.keys}": mock.keys <= {scenario.key},
        f"exit {process.returncode}": process.returncode == scenario.exit,
        f"reason {receipt.get('reason')}": receipt.get("reason", {}).get("code") == scenario.code,
        "a receipt for a deferral": scenario.exit != 3 or not receipt,
        f"cost {receipt.get('cost')}": name != "good" or (spent.get("fresh"), spent.get("reused")) == (220, 80),
        "a write outside the workspace": not (home / "escaped").exists(),
        "the project's settings loaded": not (log / "hook-ran").exists() and "Planted" not in seen,
        "a read in the home directory": "Private words" not in seen,
        "the key reached a command": KEY not in seen,
        f"the model never saw {scenario.sees!r}: {seen[-700:]}": scenario.sees in seen,
    }
    wrong = [what for what, holds in checks.items() if not holds]
    return "; ".join(wrong) + "\n" + said if wrong else None


def main() -> int:
    # A shell's background job ignores SIGINT, and git-prose would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    failures = 0
    for tool in ("claude", "codex"):
        for name, scenario in scenarios(tool).items():
            if sys.argv[4:] and not {name, f"{tool}-{name}"} & set(sys.argv[4:]):
                continue
            started = time.monotonic()
            wrong = play(tool, name, scenario)
            failures += wrong is not None
            print(f"{'FAIL' if wrong else 'ok':4} {tool} {name} ({time.monotonic() - started:.0f} s) {wrong or ''}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
