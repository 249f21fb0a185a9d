"""Compares a site that was built in a new language with its original."""

import re
from collections import Counter
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from marker import MARKS

# Readers do not read these as the page's prose.
SILENT = {"code", "pre", "kbd", "script", "style", "svg", "nav", "footer", "template", "select"}
# The name of a fence's language or file, and what only a screen reader says.
SILENT_CLASSES = {"lang", "filename", "sr-only"}
VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}


class Page(HTMLParser):
    """Its content is what `<article>` holds, or else `<main>`."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        text = path.read_text(errors="replace")
        self.holder = "article" if text.count("<article") == 1 else "main"
        self.open: list[str] = []
        self.ids: set[str] = set()
        self.addresses: set[str] = set()
        self.content_links: list[str] = []
        self.words: list[str] = []
        self.redirects = re.search(r'http-equiv="?refresh', text) is not None
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        self.ids.update(values[name] for name in ("id", "name") if name in values)
        address = values.get("src") or values.get("href")
        if address and (tag != "link" or values.get("rel") in ("stylesheet", "icon")):
            self.addresses.add(address)
            if tag == "a" and self.holder in self.open and "hreflang" not in values:
                self.content_links.append(address)
        self.handle_data(values.get("alt", ""))
        if tag not in VOID:
            is_silent = not SILENT_CLASSES.isdisjoint(values.get("class", "").split())
            self.open.append("nav" if is_silent else tag)
            self.open.append(f"/{tag}")

    def handle_endtag(self, tag: str) -> None:
        if f"/{tag}" in self.open:
            del self.open[len(self.open) - self.open[::-1].index(f"/{tag}") - 2 :]

    def handle_data(self, data: str) -> None:
        if self.holder in self.open and SILENT.isdisjoint(self.open):
            bare = (word.strip(".,:;!?()\"'“”‘’") for word in data.split())
            self.words += [word for word in bare if word.isalpha()]


class Site:
    def __init__(self, directory: Path, base: str) -> None:
        self.directory = directory
        self.base = base
        self.pages = {it.relative_to(directory).as_posix(): None for it in directory.rglob("*.html")}
        self.read: dict[str, Page] = {}

    def page(self, path: str) -> Page:
        if path not in self.read:
            self.read[path] = Page(self.directory / path)
        return self.read[path]

    def target(self, page: str, address: str) -> tuple[str, str] | None:
        """The path and the anchor to which an address leads, if that is on this site."""
        url = urlsplit(urljoin(self.base + page, address))
        if url.scheme or url.netloc or not (url.path + "/").startswith(self.base):
            return None
        path = unquote(url.path)[len(self.base) :].strip("/")
        files = (f"{path}/index.html".lstrip("/"), f"{path}.html")
        return next((it for it in files if it in self.pages), path), unquote(url.fragment)

    def is_whole(self, path: str, anchor: str) -> bool:
        if path not in self.pages:
            return (self.directory / path).is_file()
        return anchor in ("", "top") or self.page(path).redirects or anchor in self.page(path).ids


@dataclass
class Findings:
    pages: int = 0
    addresses: int = 0
    links: int = 0
    words: int = 0
    broken: list[str] = field(default_factory=list)
    strayed: list[str] = field(default_factory=list)
    unsent: Counter[str] = field(default_factory=Counter)


def compare(original: Site, built: Site, code: str) -> Findings:
    found = Findings()
    prefix = f"{code}/"
    for path in built.pages:
        source = path.removeprefix(prefix)
        if source == path or source not in original.pages or built.page(path).redirects:
            continue
        page = built.page(path)
        before = original.page(source)
        found.pages += 1
        targets = [original.target(source, address) for address in before.addresses]
        were_broken = {it for it in targets if it and not original.is_whole(*it)}
        for address in page.addresses:
            if target := built.target(path, address):
                found.addresses += 1
                was_broken = (f"{target[0]}/".removeprefix(prefix).rstrip("/"), target[1]) in were_broken
                # A relative address that led out of the site leads one step less far from the translation.
                led_out = address in before.addresses and original.target(source, address) is None
                if not built.is_whole(*target) and not was_broken and not led_out:
                    found.broken.append(f"{path}: {address}")
        for address in page.content_links:
            if (target := built.target(path, address)) and target[0] in built.pages:
                found.links += 1
                if prefix + target[0] in built.pages:
                    found.strayed.append(f"{path}: {address}")
        # The generator's own words come in the new language, and so are not among the original's.
        english = set(before.words)
        found.words += len(page.words)
        found.unsent[path] = sum(word in english and set(MARKS).isdisjoint(word) for word in page.words)
    return found
