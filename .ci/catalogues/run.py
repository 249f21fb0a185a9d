#!/usr/bin/env python3
"""Translates real catalogues into French, Polish and Arabic, and loads each result with the library that reads it.

    .ci/catalogues/run.py EXCALIDRAW RAILS_I18N SPHINX

The arguments are clones of excalidraw/excalidraw, svenfuchs/rails-i18n and sphinx-doc/sphinx. Each catalogue is translated
afresh by a stand-in that marks every string with its plural form. Then people's translations of it are adopted.

Needs msgfmt, ruby with the gem i18n, and node. NODE_PATH must hold the npm packages i18next and intl-messageformat.
GIT_PROSE names the binary, or else it is target/debug/git-prose.
"""

import gettext
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARY = os.environ.get("GIT_PROSE", str(HERE.parent.parent / "target/debug/git-prose"))
NUMBERS = [0, 1, 2, 3, 5, 11, 22, 100, 101, 1000000]
# CLDR's category of each of those numbers.
FORMS = {
    "fr": "one one other other other other other other other many".split(),
    "pl": "many one few few many many few many many many".split(),
    "ar": "zero one two few few many many other other other".split(),
}
GETTEXT = {"fr": [0, 0, 1, 1, 1, 1, 1, 1, 1, 1], "pl": [2, 0, 1, 1, 2, 2, 1, 2, 2, 2], "ar": [0, 1, 2, 3, 3, 4, 4, 5, 5, 5]}
KEPT = r"(`+[^`]*`+|<[^>]*>|\{+[^{}]*\}+|\w+://\S+|%(?:\(\w+\))?[-.\d]*\w|[:$]\w+|\w+\.\w+)"
# Excalidraw has no plurals of its own.
PLURALS = {
    "shape_one": "{{count}} shape",
    "shape_other": "{{count}} shapes",
    "icu": "You chose {count, plural, one {# shape} other {# shapes}}.",
}


def answer() -> None:
    """Stands in for a model. It notes each block, changes its vowels, and puts the name of its plural form first."""
    blocks = json.loads(Path(os.environ["PROSE_BLOCKS"]).read_text())["blocks"]
    with open(sys.argv[2], "a") as asked:
        asked.writelines(json.dumps(block) + "\n" for block in blocks)
    letters = str.maketrans("aeiou", "اييوو" if sys.argv[3].startswith("ar") else "áéíóú")
    results = {}
    for block in blocks:
        form = block.get("plural", "").split(": for")[0].split()[-1:]
        parts = re.split(KEPT, block["text"].strip())
        words = "".join(part if place % 2 else part.translate(letters) for place, part in enumerate(parts))
        results[block["id"]] = f"«{''.join(form)}» {words} 'é\""
    Path(os.environ["PROSE_OUT"], "truth.json").write_text(json.dumps(results))


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def translate(top: Path, files: dict[str, str], source: str, code: str) -> list[dict[str, Any]]:
    """Does what `add` says in a new repository with these files, and returns the blocks that were asked for."""
    asked = top / ".git/asked"
    run("git", "init", "-q", top)
    for key, value in [("user.name", "T"), ("user.email", "t@example.invalid"), ("prose.to", "")]:
        run("git", "config", key, value, cwd=top)
    os.environ["OPENPROSE_AGENT_COMMAND"] = f"{sys.executable} -IS {Path(__file__).resolve()} --answer {asked} {code}"
    os.environ["OPENPROSE_SANDBOX"] = "off"
    for path, text in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text)
    run("sh", "-c", "git add -A && git commit -qm Start", cwd=top)
    added = json.loads(run(BINARY, "add", "translate", "--to", code, "--from", source, "--json", cwd=top))
    for step in (step for step in added["next"] if "review" not in step):
        run("sh", "-c", step.replace("git prose", BINARY), cwd=top)
    blocks = [json.loads(line) for line in asked.read_text().splitlines()] if asked.exists() else []
    for block in (block for block in blocks if "refused" in block):
        print(f"  asked again for {block['text'][:60]!r}: {block['refused']['reason']}")
    return [block for block in blocks if "refused" not in block]


def flat(value: Any, path: str = "") -> dict[str, Any]:
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, inner in items for key, leaf in flat(inner, f"{path}.{name}".lstrip(".")).items()}


def compare(name: str, theirs: dict[str, Any], now: dict[str, Any], asked: list[str]) -> None:
    """Nothing that people wrote was bought or changed."""
    theirs = {key: value for key, value in theirs.items() if value not in ("", None)}
    changed = [key for key, value in theirs.items() if now.get(key) != value]
    bought = [key for key in asked if key in theirs]
    assert not changed and not bought, f"{name}: changed {changed[:5]}, bought {bought[:5]}"
    print(f"{name}: kept {len(theirs)} values, bought {len(asked)}")


def check_forms(name: str, said: list[str], forms: list[str]) -> None:
    for number, text, form in zip(NUMBERS, said, forms, strict=True):
        assert f"«{form}»" in text, f"{name}: {number} gives {text!r}, and not the form {form}"


def excalidraw(top: Path, read: Callable[[str], str], language: str) -> None:
    code = {"fr": "fr-FR", "pl": "pl-PL", "ar": "ar-SA"}[language]
    source, target = "locales/en.json", f"locales/{code}.json"
    english = read(f"packages/excalidraw/{source}")
    asked = translate(top / "new", {source: json.dumps(json.loads(english) | PLURALS, indent=2)}, source, code)
    loaded = json.loads(run("node", HERE / "load.cjs", top / "new" / target, code, json.dumps(NUMBERS)))
    check_forms("i18next", loaded["i18next"], FORMS[language])
    check_forms("ICU", loaded["icu"], FORMS[language])
    print(f"JSON {code}: bought {len(asked)}; i18next finds {loaded['found']} strings")
    theirs = read(f"packages/excalidraw/{target}")
    asked = translate(top / "old", {source: english, target: theirs}, source, code)
    now = flat(json.loads((top / "old" / target).read_text()))
    assert all(now.get(key) for key, text in flat(json.loads(english)).items() if text)
    compare(f"JSON {code}", flat(json.loads(theirs)), now, [block["key"] for block in asked])


def rails(top: Path, read: Callable[[str], str], language: str) -> None:
    source, target = "config/locales/en.yml", f"config/locales/{language}.yml"
    english, theirs = read("rails/locale/en.yml"), read(f"rails/locale/{language}.yml")
    asked = translate(top / "new", {source: english}, "config/locales", language)
    forms = json.dumps(dict(zip(NUMBERS, FORMS[language], strict=True)))
    check_forms("Rails", json.loads(run("ruby", HERE / "load.rb", top / "new" / target, language, forms))["said"], FORMS[language])
    print(f"YAML {language}: bought {len(asked)}")
    (top / "theirs.yml").write_text(theirs)
    asked = translate(top / "old", {source: english, target: theirs}, source, language)
    before, now = (json.loads(run("ruby", HERE / "load.rb", path, language, "{}"))["all"] for path in (top / "theirs.yml", top / "old" / target))
    compare(f"YAML {language}", flat(before), flat(now), [block["key"] for block in asked])


def compiled(path: Path, *checks: str) -> Any:
    binary = subprocess.run(["msgfmt", *checks, "-o", "-", path], capture_output=True, check=False)
    assert binary.returncode == 0, binary.stderr.decode()
    return gettext.GNUTranslations(io.BytesIO(binary.stdout))


def sphinx(top: Path, read: Callable[[str], str], language: str) -> None:
    source, target = "locale/sphinx.pot", f"locale/{language}/LC_MESSAGES/sphinx.po"
    template, theirs = read(f"sphinx/{source}"), read(f"sphinx/{target}")
    asked = translate(top / "new", {source: template}, source, language)
    loaded = compiled(top / f"new/locale/{language}.po", "-c", "--use-fuzzy")
    plural = next(key[0] for key in loaded._catalog if isinstance(key, tuple))
    check_forms("gettext", [loaded.ngettext(plural, "", n) for n in NUMBERS], [f"msgstr[{index}]" for index in GETTEXT[language]])
    print(f"gettext {language}: bought {len(asked)}; msgfmt -c compiles {len(loaded._catalog) - 1} strings")
    (top / "theirs.po").write_text(theirs)
    asked = translate(top / "old", {source: template, target: theirs}, source, language)
    before, now = compiled(top / "theirs.po")._catalog, compiled(top / "old" / target, "-c", "--use-fuzzy")._catalog
    compare(f"gettext {language}", before, now, [block["text"] for block in asked if "plural" not in block])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    for check, clone in zip([excalidraw, rails, sphinx], sys.argv[1:], strict=True):

        def read(path: str, clone: str = clone) -> str:
            return run("git", "-C", clone, "show", f"HEAD:{path}")

        for language in FORMS:
            with tempfile.TemporaryDirectory() as top:
                check(Path(top), read, language)


if __name__ == "__main__":
    answer() if sys.argv[1:2] == ["--answer"] else main()
