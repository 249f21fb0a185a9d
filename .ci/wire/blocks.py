"""Has a real model translate four short pages by block, and fails if one that it left in English is published.

Arguments: the binary, the server's HTTPS address, and the certificate of its authority. `.ci/real-model blocks` starts this.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from job import KEY

BINARY, URL, AUTHORITY = sys.argv[1:4]
FILES = {
    "src/translate.prose.md": "### Requires\n\n- each `en/*.md`: a page\n\n### Maintains\n\nThe same page, translated into French (`fr`).\n\n"
    "### Runtime\n\n- `publish`: `fr/**`\n- `by`: `block`\n- `timeout`: 4m\n",
    "en/tea.md": "# Green tea\n\nBoil the water.\n\n- Wait three minutes.\n- Drink it hot.\n",
    "en/start.md": "# First steps\n\nRun `brew` to start the program.\n\n!!! tip\n    Read [the guide](guide.md) first.\n",
    "en/keys.md": "# Keys\n\nA key stays valid for 45 days after you make it.\n\nKeep it in a place that nobody else can read.\n",
    "en/shop.md": "# The shop\n\n| Day | Hours |\n|---|---|\n\nWe are <b>closed</b> on Sunday.\n",
}


def words(page: str) -> list[str]:
    """Those that a reader sees."""
    return re.findall(r"\w+", re.sub(r"<[^>]*>|`[^`]*`|\]\([^)]*\)|!!! \w+", " ", page).lower())


with tempfile.TemporaryDirectory() as top:
    repo = Path(top, "repo")
    for path, text in FILES.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_text(text)
    Path(top, ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    env = {"PATH": os.environ["PATH"], "HOME": top, "SSL_CERT_FILE": AUTHORITY, "OPENPROSE_AGENT": "openai"}
    env |= {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": KEY}
    subprocess.run("git init -q -b main && git add -A && git commit -qm Start", shell=True, cwd=repo, env=env, check=True)

    def rows(*options: str) -> list[dict]:
        ran = subprocess.run([BINARY, "reconcile", "--json", *options], cwd=repo, env=env, capture_output=True)
        return json.loads(ran.stdout)["nodes"]

    done = rows("--jobs", "1")
    asked = sum(row["blocks"]["asked"] for row in done)
    left = sum(row.get("blocks", {}).get("asked", 0) for row in rows("--dry-run", "--retry"))
    for row in done:
        print(row["node"], row["outcome"], row["reason"] or "")
    in_english = []
    for page in sorted(repo.glob("fr/*.md")):
        print(page.read_text())
        source = set(words(FILES[f"en/{page.name}"]))
        result = words(page.read_text())
        if 2 * sum(word in source for word in result) > len(result):
            in_english.append(page.name)
    print(f"{asked - left} of {asked} blocks passed the checks; published in English: {in_english}")
    sys.exit(0 if left < asked and not in_english else 1)
