"""Rewrites the price list that is named. `.ci/refresh-prices` starts this."""

import re
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args

from anthropic.types import Model
from genai_prices.data import providers
from openai.types import ChatModel

MAKERS = {"claude": "anthropic", "gpt": "openai", "o": "openai", "deepseek": "deepseek", "gemini": "google"}
# Models for text from GPT-4o on. A name with a date has the price of the name without.
CURRENT = re.compile(r"claude-|gpt-(4o|4\.1|[5-9])|o[3-9]")
LEFT_OUT = re.compile(r"audio|search|\d{4}-?\d\d-?\d\d$")


def maker(name: str) -> str:
    return next(maker for start, maker in MAKERS.items() if name.startswith(start))


def order(name: str) -> tuple[str, list[str | int]]:
    """Each family comes oldest first, since git-prose takes the last for the newest."""
    return maker(name), [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def dollars(price: Any) -> Decimal:
    """The rate for a short context."""
    return Decimal(getattr(price, "base", price))


def line(name: str) -> str | None:
    """At the dearest hour of today, so that no cost is understated."""
    model = next(provider for provider in providers if provider.id == maker(name)).find_model(name)
    if model is None:
        return None
    hours = [model.get_prices(datetime.now(UTC).replace(hour=hour)) for hour in range(24)]
    prices = max(hours, key=lambda it: dollars(it.output_mtok))
    rates = [prices.input_mtok, prices.output_mtok, prices.cache_read_mtok or prices.input_mtok]
    return " ".join([name, *(f"{dollars(rate).normalize():f}" for rate in rates)])


def main(path: Path) -> None:
    lines = {old.split()[0]: old for old in path.read_text().splitlines()}
    named = [*get_args(get_args(Model)[0]), *get_args(ChatModel)]
    for name in sorted({*lines, *(name for name in named if CURRENT.match(name) and not LEFT_OUT.search(name))}):
        if new := line(name):
            lines[name] = new
        else:
            print(f"genai-prices has no price for {name}", file=sys.stderr)
    path.write_text("".join(lines[name] + "\n" for name in sorted(lines, key=order)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
