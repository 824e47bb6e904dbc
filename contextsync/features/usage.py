"""Count tokens over every device and agent, each reply once, and price them from a list that needs no network."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from contextsync.base.kinds import MODEL, TOTAL, USAGE
from contextsync.base.usage import Tokens, replies_in
from contextsync.errors import UsageError
from contextsync.library.lookup import queries
from contextsync.library.lookup.filters import Filters, conversation_condition
from contextsync.library.lookup.projects import Projects, label_of
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS
from contextsync.results import Usage

GROUPS = ("project", "model", "device", "day", "provider")
_SIZE_STEP = 8000
"""Prices rise above certain sizes of request, which are all multiples of this."""


class Reply(NamedTuple):
    conversation: int
    time: int
    model: str
    is_total: bool
    tokens: Tokens


def totals(db: Library, filters: Filters, by: str | None, allows: Callable[[str], bool] | None = None) -> list[Usage]:
    return grouped(db, replies_of(db, filters), by, allows)


def grouped(
    db: Library, replies: list[Reply], by: str | None, allows: Callable[[str], bool] | None = None
) -> list[Usage]:
    """Days come in order, and other groups the largest first. `allows` is given each conversation's key."""
    if by not in (None, *GROUPS):
        raise UsageError(f"Usage cannot be grouped by {by!r}. Choose from: {', '.join(GROUPS)}.")
    about = queries.describe(db, {reply.conversation for reply in replies})
    allowed = {row for row, chat in about.items() if not allows or allows(chat.key)}
    names = {label: group[0].name for group in Projects(db).groups() for label in group} if by == "project" else {}
    keys = {
        row: {"project": names and names.get(label_of(db, row)), "device": min(chat.devices), "provider": chat.provider}
        for row, chat in about.items()
    }
    alike = defaultdict[str, defaultdict[tuple[str, str, int], list[Tokens]]](lambda: defaultdict(list))
    for reply in (reply for reply in replies if reply.conversation in allowed):
        day = time.strftime("%Y-%m-%d", time.localtime(reply.time / 1000)) if 0 < reply.time < 2**42 else ""
        key = {"day": day or "undated", "model": reply.model, None: "all"}.get(
            by, keys[reply.conversation].get(by or "")
        )
        size = -1 if reply.is_total else (_request_size(reply.tokens) - 1) // _SIZE_STEP
        alike[str(key or "")][reply.model, day, size].append(reply.tokens)
    found = [_summed(key, groups) for key, groups in alike.items()]
    return sorted(found, key=lambda usage: (0 if by == "day" else -usage.tokens, usage.key))


def in_words(usage: Usage) -> str:
    cost = "" if usage.cost_usd is None else f", about ${usage.cost_usd:,.2f} at list prices"
    unpriced = f", not counting {', '.join(usage.unpriced_models)}" if cost and usage.unpriced_models else ""
    return f"{usage.tokens:,} tokens{cost}{unpriced}"


def replies_of(db: Library, filters: Filters) -> list[Reply]:
    """A reply that forks and continuations repeat belongs to the conversation that began first."""
    condition, values = conversation_condition(db, replace(filters, since=None, until=None))
    rows = db.execute(
        f"SELECT c.id, ifnull(time, ifnull(created_at, 0)), ifnull(json_extract(m.details, '$.{MODEL}'), ''),"
        f" json_extract(m.details, '$.{TOTAL}') IS NOT NULL, text FROM conversations c CROSS JOIN messages m"
        f" ON m.id BETWEEN c.id << {SLOT_BITS} AND ((c.id + 1) << {SLOT_BITS}) - 1"
        f" WHERE kind = '{USAGE}' AND shown AND {condition} ORDER BY created_at, digest, time",
        values,
    )
    found: dict[str, Reply] = {}
    for conversation, moment, model, is_total, text in rows:
        for name, tokens in replies_in(text):
            first = found.get(name) or Reply(conversation, moment, model, is_total, tokens)
            found[name] = first._replace(tokens=tokens) if sum(tokens) > sum(first.tokens) else first
    return [reply for reply in found.values() if (filters.since or 0) <= reply.time < (filters.until or 2**62)]


def _request_size(tokens: Tokens) -> int:
    return tokens.input + tokens.cache_read + tokens.cache_write


def _summed(key: str, groups: dict[tuple[str, str, int], list[Tokens]]) -> Usage:
    sums, costs, unpriced = [], [], set()
    for (model, day, size), replies in groups.items():
        sums.append(total := Tokens._make(map(sum, zip(*replies, strict=True))))
        cost = _cost(model, day, total, len(replies))
        # A session's total has a price only if that is the same for small requests as for large ones.
        if size < 0 and cost is not None and abs(cost - (_cost(model, day, total, 10**6) or 0)) > cost / 1000:
            cost = None
        costs += [] if cost is None else [cost]
        unpriced |= {model or "an unnamed model"} if cost is None else set()
    tokens = Tokens._make(map(sum, zip(*sums, strict=True)))
    return Usage(
        key=key,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cost_usd=round(sum(costs), 6) if costs else None,
        unpriced_models=tuple(sorted(unpriced)),
    )


def _cost(model: str, day: str, total: Tokens, replies: int) -> float | None:
    """Replies of about one size cost what as many of their mean would, which saves pricing each."""
    import genai_prices

    fresh, output, read, written, for_an_hour = (round(Decimal(count) / replies, 9) for count in total)
    mean = genai_prices.Usage(
        input_tokens=fresh + read + written,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=min(for_an_hour, written),
    )
    noon = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC) if day else None
    try:
        return float(genai_prices.calc_price(mean, model, genai_request_timestamp=noon).total_price * replies)
    except LookupError:
        return None
