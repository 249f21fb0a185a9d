"""The pull requests of GitHub's REST API and the merge requests of GitLab's, for one project, in memory."""

import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

GITHUB, GITLAB = "/repos/team/manual/pulls", "/api/v4/projects/team%2Fmanual/merge_requests"
ISSUES, USERS = "/repos/team/manual/issues/", "/api/v4/users/"
PERSON, BOT = 1, 2
# Each has head, base, body, closer and state: open, closed or merged. Its number is its place, from 1.
requests = []
writes = []


def shown(api, number):
    it = requests[number - 1]
    merged_at = "2026-03-02T09:00:00Z" if it["state"] == "merged" else None
    if api == GITHUB:
        return {
            "number": number, "html_url": f"https://forge.test/team/manual/pull/{number}", "body": it["body"],
            "state": "open" if it["state"] == "open" else "closed", "merged_at": merged_at,
            "head": {"ref": it["head"], "repo": {"id": 7}}, "base": {"ref": it["base"], "repo": {"id": 7}},
        }
    return {
        "iid": number, "web_url": f"https://forge.test/team/manual/-/merge_requests/{number}", "description": it["body"],
        "state": "opened" if it["state"] == "open" else it["state"], "merged_at": merged_at,
        "source_branch": it["head"], "target_branch": it["base"], "source_project_id": 7, "target_project_id": 7,
        "closed_by": {"id": it["closer"]} if it["state"] == "closed" else None,
    }


class Forge(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        places = {GITHUB: GITHUB, ISSUES: GITHUB, GITLAB: GITLAB, USERS: GITLAB}
        api = next((api for start, api in places.items() if url.path.startswith(start)), None)
        token = self.headers.get("Authorization") or self.headers.get("Private-Token") or ""
        if not api:
            return 404, {"message": "Not Found"}
        if not token.endswith("dummy"):
            return 401, {"message": "Bad credentials" if api == GITHUB else "401 Unauthorized"}
        head, base, body = ("head", "base", "body") if api == GITHUB else ("source_branch", "target_branch", "description")
        if url.path.startswith(ISSUES):
            closer = requests[int(url.path.removeprefix(ISSUES)) - 1]["closer"]
            return 200, {"closed_by": {"id": closer, "type": "Bot" if closer == BOT else "User"}}
        if url.path.startswith(USERS):
            return 200, {"bot": int(url.path.removeprefix(USERS)) == BOT}
        if self.command == "GET":
            query = dict(parse_qsl(url.query))
            assert query["state"] == "all", query
            wanted = (query[head].removeprefix("team:"), query[base])
            found = [number for number, it in enumerate(requests, 1) if (it["head"], it["base"]) == wanted]
            return 200, [shown(api, number) for number in reversed(found)]
        assert self.headers.get_all("Content-Type")[0].startswith("application/json"), self.headers
        fields = json.loads(self.read_body())
        writes.append(self.command)
        if self.command == "POST":
            assert fields["title"] and all(it["state"] != "open" for it in requests)
            requests.append({"head": fields[head], "base": fields[base], "body": fields[body], "state": "open", "closer": PERSON})
            return 201, shown(api, len(requests))
        assert self.command == ("PATCH" if api == GITHUB else "PUT")
        number = int(url.path.rsplit("/", 1)[1])
        requests[number - 1]["body"] = fields[body]
        if fields.get("state") == "closed" or fields.get("state_event") == "close":
            requests[number - 1]["state"] = "closed"
        elif fields.get("state") == "open" or fields.get("state_event") == "reopen":
            requests[number - 1]["state"] = "open"
        return 200, shown(api, number)

    def read_body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_GET(self):
        status, value = self.answer()
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_PUT = do_GET

    def log_message(self, *_):
        pass
