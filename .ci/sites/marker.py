"""A stand-in for a translator, which marks every word that it is sent and leaves markup as it is."""

import json
import os
import re
from pathlib import Path

MARKS = "áéíóúÁÉÍÓÚý"
ACCENTS = str.maketrans("aeiouAEIOU", MARKS[:-1])
MARKUP = r"""(?xs)
    (?P<ticks>`+).+?(?P=ticks) | <code>.*?</code> | \]\((?:[^()]|\([^()]*\))*\) | \]\[[^\]]*\] | \[\^[^\]]*\]
    | \{\{.*?\}\} | \{[^{}]*\} | </?[A-Za-z!](?:"[^"]*"|[^<>"])*> | &\#?\w+; | :[a-z][\w-]*: | %\w | \$[^\s$\d][^$\n]*\$
    | \w+://[^\s<>\]]* | \b[\w-]+(?:[./@\\][\w-]+)+
"""
SHORT_LINK = r"\[(?P<link>[^\[\]]+)\](?:\[\]|(?![(\[]))"
WORD = r"[^\W\d_]+"


def marked(word: str) -> str:
    accented = word.translate(ACCENTS)
    return accented if accented != word else word + MARKS[-1]


def translate(text: str, labels: set[str]) -> str:
    """`labels` are those of the page's link definitions. A link that is its own label gets one."""

    def with_marks(part: re.Match[str]) -> str:
        link = part["link"]
        if link is None:
            return marked(part[0]) if part["word"] else part[0]
        if " ".join(link.lower().split()) not in labels:
            return f"[{translate(link, labels)}{part[0][len(link) + 1 :]}"
        return part[0] if re.search("[`:<]", link) else f"[{translate(link, labels)}][{link}]"

    return re.sub(f"{MARKUP} | {SHORT_LINK} | (?P<word>{WORD})", with_marks, text)


def main() -> None:
    request = json.loads(Path(os.environ["PROSE_BLOCKS"]).read_text())
    source = Path(request["path"]).read_text()
    labels = {" ".join(it.lower().split()) for it in re.findall(r"(?m)^\s*\[([^\]^]+)\]:", source)}
    answers = {block["id"]: translate(block["text"], labels) for block in request["blocks"]}
    Path(os.environ["PROSE_OUT"], "truth.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
