"""One request's life with each real tool. Every pass runs in a fresh clone of depth 1. See .ci/real-forges."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import HTTPServer
from pathlib import Path

import mock

SCRATCH = Path(sys.argv[1])
CONTRACT = """---
name: shout
kind: responsibility
---

### Requires

- `en.md`

### Maintains

The page, in capitals.

### Runtime

- `publish`: `fr.md`
- `command`: `tr a-z A-Z < en.md > fr.md`
"""
# Stands on PATH in front of the real tool, and logs each call.
RECORDER = """#!{python}
import json, subprocess, sys
ran = subprocess.run([{real!r}, *sys.argv[1:]], capture_output=True, text=True)
call = dict(args=sys.argv[1:], exit=ran.returncode, stdout=ran.stdout, stderr=ran.stderr)
print(json.dumps(call), file=open({log!r}, "a"))
print(ran.stdout, end=""), print(ran.stderr, end="", file=sys.stderr), sys.exit(ran.returncode)
"""


def story(tool, address):
    mock.requests.clear(), mock.writes.clear()
    home = SCRATCH / tool
    (home / "bin").mkdir(parents=True)
    log, server, person = home / "calls", home / "server.git", home / "person"
    (home / "bin" / tool).write_text(RECORDER.format(python=sys.executable, real=shutil.which(tool), log=str(log)))
    (home / "bin" / tool).chmod(0o755)
    env = {"PATH": f"{home}/bin:{SCRATCH}:{os.environ['PATH']}", "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}
    if tool == "gh":
        # gh speaks plain HTTP to this one host, and the mock stands in as its proxy.
        url, token = "https://github.localhost/team/manual.git", "GH_TOKEN"
        env |= {"HTTP_PROXY": f"http://{address}", "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"}
    else:
        url, token = f"http://{address}/team/manual.git", "GITLAB_TOKEN"
        env |= {"OPENPROSE_FORGE": "gitlab", "GLAB_CHECK_UPDATE": "false", "GLAB_SEND_TELEMETRY": "false"}
        config = home / ".config/glab-cli/config.yml"
        config.parent.mkdir(parents=True)
        config.write_text(f"hosts:\n  {address}:\n    api_protocol: http\n    api_host: {address}\n")
        config.chmod(0o600)
    (home / ".gitconfig").write_text(
        f'[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n'
        f'[url "file://{server}"]\ninsteadOf = {url}\n'
    )
    recorded = {}

    def sh(line, cwd=person, exits=0, key="dummy"):
        ran = subprocess.run(line, shell=True, cwd=cwd, env=env | {token: key}, capture_output=True, text=True)
        assert ran.returncode == exits, f"{line}: exit {ran.returncode}\n{ran.stdout}{ran.stderr}"
        return ran.stdout + ran.stderr

    def edit(text):
        sh(f"git pull -q --no-rebase && echo '{text}' > en.md && git commit -qam Edit && git push -q")

    def run(writes, names=None, **options):
        """A pass that writes this to the forge. `names` says which of its calls to keep, by their places."""
        log.write_text("")
        mock.writes.clear()
        runner = tempfile.mkdtemp(dir=home)
        said = sh(f"git clone -q --depth=1 {url} . && git prose reconcile --sync --to bot --propose", runner, **options)
        assert mock.writes == writes, f"{mock.writes}\n{said}"
        calls = [json.loads(line) for line in log.read_text().splitlines()]
        recorded.update({name: calls[place] for name, place in (names or {}).items()})
        return said

    def page():
        return sh("git show bot:fr.md", server).strip()

    sh(f"git init -q --bare server.git && git clone -q {url} person && mkdir person/src", home)
    (person / "src/shout.prose.md").write_text(CONTRACT)
    sh("echo one > en.md && git add -A && git commit -qm Start && git prose reconcile && git push -qu origin main")
    update = "PATCH" if tool == "gh" else "PUT"
    run([])
    edit("two")
    said = run([], {"refused": 0}, exits=1, key="wrong")
    assert "401" in said and f"{tool} auth status" in said and page() == "TWO", said
    run(["POST"], {"none": 0, "create": -1})
    assert "+TWO" in mock.requests[0]["body"]
    run([], {"open": 0})
    edit("three")
    run([update], {"edit": -1})
    assert "+THREE" in mock.requests[0]["body"]

    mock.requests[0] |= {"state": "closed", "closer": mock.BOT}
    assert "rejects" not in run([update]) and mock.requests[0]["state"] == "open"

    mock.requests[0] |= {"state": "closed", "closer": mock.PERSON}
    sh("git branch -D bot", server)
    assert "rejects shout" in run([], {"closed": 0}) and page() == "ONE"
    run([])
    edit("four")
    run(["POST"])
    assert page() == "FOUR"

    sh("git fetch -q && git merge -q --squash origin/bot && git commit -qm Squash && git push -q")
    mock.requests[1]["state"] = "merged"
    run([], {"merged": 0})
    edit("five")
    run(["POST"])
    sh("git prose reject shout --sync --to bot")
    run([update])
    assert [it["state"] for it in mock.requests] == ["closed", "merged", "closed"]

    version = sh(f"{tool} --version").splitlines()[0]
    print(f"ok: {version}")
    if "--record" in sys.argv:
        text = json.dumps({"version": version} | recorded, indent=1).replace(address, "forge.test")
        Path(f"tests/recorded/{tool}.json").write_text(text + "\n")


forge = HTTPServer(("127.0.0.1", 0), mock.Forge)
threading.Thread(target=forge.serve_forever, daemon=True).start()
for name in ("gh", "glab"):
    story(name, f"127.0.0.1:{forge.server_port}")
