"""Reads channel history one page at a time, and commits each page together with the progress record.

A page also reveals deletions: a stored message in the page's ID range that is not on the page was deleted.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import discord

from bot.audience import has_parent_audience
from bot.channels import MessageChannel, ParentChannel
from bot.core.base import BaseBot
from bot.guilds import GuildState, StateKey
from bot.guilds.sync_state import MAX_SNOWFLAKE, BackfillRange
from bot.ingest.opt_outs import apply_opt_out, is_opt_out
from bot.ingest.rules import (
    build_spoiler_deletions,
    can_bot_read,
    get_learning_channel_id,
    is_learnable,
    to_message_change,
)
from markov.storage import (
    Change,
    ChannelDeletion,
    HistoryPage,
    Snapshot,
    StateRecord,
    StoredRange,
)

log = logging.getLogger(__name__)

_PAGE_SIZE = 100
_MAX_CONCURRENT_CHANNELS = 12
_RETRY_SECONDS = 1
_UNKNOWN_CHANNEL, _UNKNOWN_MESSAGE = 10003, 10008

CONTENT_CUTOFF = StateKey("content cutoff", 0, int)
"""Under ARCHIVES_ONLY, the snowflake up to which edits were applied with their text. Otherwise 0."""


async def run_concurrently[T](callback: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
    """Await `callback(item)` for each of `items`, at most `_MAX_CONCURRENT_CHANNELS` at a time."""
    pending_items = iter(items)

    async def run_worker() -> None:
        for item in pending_items:
            await callback(item)

    async with asyncio.TaskGroup() as group:
        for _ in range(_MAX_CONCURRENT_CHANNELS):
            group.create_task(run_worker())


@dataclass(frozen=True, slots=True)
class _FetchedPage:
    """All messages of `channel_id` with IDs strictly between `after_id` and `before_id`."""

    channel_id: int
    after_id: int
    before_id: int
    messages: list[discord.Message]
    is_last: bool


class HistoryReader:
    """Reads one guild's channels, waiting through rate limits, outages and store errors.

    A channel for which Discord returns a client error is logged and skipped.
    """

    def __init__(self, bot: BaseBot, guild_state: GuildState) -> None:
        self._bot, self._guild_state, self._sync_state = bot, guild_state, guild_state.sync_state

    async def wait_until_ready(self) -> discord.Guild:
        """Wait until the guild is available and the write queue is committed, and return the guild.

        This applies backpressure to reading. Do not keep the result: a new gateway session replaces it.
        Raises `CancelledError` if the store file was replaced.
        """
        store = self._guild_state.store
        while True:
            await self._guild_state.retry_store_operation(store.flush)
            if self._guild_state.sync_state is not self._sync_state:
                raise asyncio.CancelledError  # The new store file has its own progress records.
            guild = self._bot.get_guild(self._guild_state.id)
            has_capacity = store.queue.submit(urgent=True)  # Without changes, this only checks capacity.
            if guild and not guild.unavailable and has_capacity:
                return guild
            await asyncio.sleep(_RETRY_SECONDS)

    def enqueue_changes(self, *changes: Change) -> None:
        """Submit `changes` to the store's write queue.

        Call this after `wait_until_ready` with no `await` in between, so that the queue has capacity and
        the changes reflect the current configuration.
        """
        self._guild_state.store.queue.submit(*changes, urgent=True)

    async def run_query[T](self, query: Callable[[Snapshot], T]) -> T:
        """Run `query` on a snapshot that includes all queued changes, retrying on `StoreError`."""
        await self.wait_until_ready()
        return await self._guild_state.retry_store_operation(lambda: self._guild_state.store.scan(query))

    async def _get_readable_channel(self, channel_id: int) -> ParentChannel | None:
        channel = (await self.wait_until_ready()).get_channel(channel_id)
        return channel if isinstance(channel, ParentChannel) and can_bot_read(channel) else None

    async def ingest_range(
        self, backfill_range: BackfillRange, record_progress: Callable[[int, float], StateRecord]
    ) -> bool:
        """Ingest `backfill_range` from its saved position. Return False if the channel cannot be read.

        `record_progress(message_count, completed_fraction)` returns the record to commit with each page.
        """
        if (channel := await self._get_readable_channel(backfill_range.parent_channel_id)) is None:
            return False
        backfill_range.current_channel_id = backfill_range.current_channel_id or channel.id
        try:
            sources = await self._list_channel_and_threads(channel, backfill_range)
            # Discord reports no message count, so progress is the fraction of the ID span that was read.
            total_span, completed_span = sum(map(_get_id_span, sources)) or 1, 0
            for source in sources:
                while page := await self._fetch_next_page(backfill_range, source):
                    await self._apply_opt_outs(page.messages)
                    await self.wait_until_ready()
                    backfill_range.current_channel_id = source.id
                    backfill_range.last_read_id = page.before_id - 1
                    fraction = (completed_span + _get_id_span(source, page.before_id - 1)) / total_span
                    learned_range = backfill_range if get_learning_channel_id(source) else None
                    self.enqueue_changes(
                        self._build_page_change(channel.id, page, learned_range),
                        record_progress(len(page.messages), fraction),
                    )
                    if page.is_last:
                        break
                completed_span += _get_id_span(source)
        except discord.HTTPException as error:
            await self._handle_http_error(channel.id, error)
            return False
        return True

    async def _apply_opt_outs(self, messages: Iterable[discord.Message]) -> None:
        for message in messages:
            if is_opt_out(self._bot, self._guild_state, message):
                await self._guild_state.retry_store_operation(
                    partial(apply_opt_out, self._bot, self._guild_state, message)
                )

    async def reconcile_page(self, stored_range: StoredRange) -> int:
        """Apply the edits and deletions in the first page of `stored_range`. Return the last ID covered.

        No new message is learned, so forgotten messages stay forgotten. An unreadable range is skipped.
        """
        if await self._get_readable_channel(stored_range.parent_channel_id) is None:
            return stored_range.last_message_id
        fetch = partial(
            self._fetch_page,
            stored_range.channel_id,
            before_id=stored_range.last_message_id + 1,
            last_known_id=stored_range.last_message_id,
        )
        try:
            page = await fetch(stored_range.first_message_id - 1)
            if not page.is_last and len(page.messages) < _PAGE_SIZE:
                # The last messages may be deleted. Merge the pages, or this resembles an emptied channel.
                tail = await fetch(page.before_id - 1)
                page = replace(tail, after_id=page.after_id, messages=page.messages + tail.messages)
        except discord.HTTPException as error:
            await self._handle_http_error(stored_range.channel_id, error)
            return stored_range.last_message_id
        await self.wait_until_ready()
        self.enqueue_changes(self._build_page_change(stored_range.parent_channel_id, page, None))
        return stored_range.last_message_id if page.is_last else page.before_id - 1

    async def forget_if_deleted(self, channel_id: int) -> None:
        """Erase `channel_id` if fetching it confirms its deletion. A hidden channel is also unlisted."""
        try:
            await self._bot.rate_limiter.send_request(partial(self._bot.fetch_channel, channel_id))
        except discord.HTTPException as error:
            await self._handle_http_error(channel_id, error)

    async def _handle_http_error(self, channel_id: int, error: discord.HTTPException) -> None:
        """Erase `channel_id` if `error` is Unknown Channel. Otherwise log that it is skipped."""
        if error.code == _UNKNOWN_CHANNEL:
            await self.wait_until_ready()
            self.enqueue_changes(ChannelDeletion(channel_id, includes_archives=False))
        else:
            text = "Server %s: channel %s is skipped, because Discord answered %s (code %s)."
            log.warning(text, self._guild_state.id, channel_id, error.status, error.code)

    async def _list_channel_and_threads(
        self, channel: ParentChannel, backfill_range: BackfillRange
    ) -> list[MessageChannel]:
        """Return `channel` and its threads in ID order, except those archived before `backfill_range` starts.

        Threads that are never learned are included for a catch-up, because they may contain opt-outs.
        """
        if isinstance(channel, discord.VoiceChannel | discord.StageChannel):
            return [channel]

        async def fetch_archived_threads(before: datetime | None) -> list[discord.Thread]:
            return [thread async for thread in channel.archived_threads(limit=_PAGE_SIZE, before=before)]

        threads, before = list(channel.threads), None
        earliest = discord.utils.snowflake_time(backfill_range.after_id)
        while True:
            listed = await self._bot.rate_limiter.send_request(partial(fetch_archived_threads, before))
            threads += (thread for thread in listed if thread.archive_timestamp >= earliest)
            if len(listed) < _PAGE_SIZE or (before := listed[-1].archive_timestamp) < earliest:
                break
        await self.wait_until_ready()
        self.enqueue_changes(*build_spoiler_deletions(threads))
        # A thread that is archived or reopened during the listing is in the cache before it or after it.
        sources: list[MessageChannel] = [
            thread
            for thread in {*channel.threads, *threads}
            if has_parent_audience(thread) or not backfill_range.is_full_history
        ]
        if isinstance(channel, discord.TextChannel):
            sources.append(channel)
        return sorted(sources, key=lambda source: source.id)

    async def _fetch_next_page(
        self, backfill_range: BackfillRange, channel: MessageChannel
    ) -> _FetchedPage | None:
        """Return the next unread page of `channel`, or None at its end or if a backfill must skip it."""
        if channel.id < backfill_range.current_channel_id:
            return None
        after_id = backfill_range.after_id
        if backfill_range.is_full_history:
            is_learned = self._guild_state.get_learning_start_id(backfill_range.parent_channel_id)
            if not (is_learned or backfill_range.is_reconcile_only):
                return None  # Learning was turned off during the backfill.
            after_id = self._get_ingest_cutoff(backfill_range, channel.id)
        if channel.id == backfill_range.current_channel_id:
            after_id = max(after_id, backfill_range.last_read_id)
        if after_id + 1 >= min(backfill_range.before_id, (channel.last_message_id or MAX_SNOWFLAKE) + 1):
            return None
        try:
            return await self._fetch_page(
                channel.id, after_id, backfill_range.before_id, channel.last_message_id
            )
        except discord.NotFound as error:  # A deleted thread must not abort the rest of the range.
            await self._handle_http_error(channel.id, error)
            return None

    async def _fetch_page(
        self, channel_id: int, after_id: int, before_id: int, last_known_id: int | None
    ) -> _FetchedPage:
        """Fetch the first page after `after_id`. `last_known_id` is the channel's newest known message."""
        source = self._bot.get_partial_messageable(channel_id, guild_id=self._guild_state.id)

        async def fetch_messages() -> list[discord.Message]:
            return [
                message async for message in source.history(limit=_PAGE_SIZE, after=discord.Object(after_id))
            ]

        if not (messages := await self._bot.rate_limiter.send_request(fetch_messages)):
            covered_id = (
                last_known_id
                if last_known_id and await self._is_message_deleted(source, last_known_id)
                else after_id
            )
            return _FetchedPage(channel_id, after_id, min(before_id, covered_id + 1), [], is_last=True)
        # Discord does not guarantee full pages. A short page is the last only if it reaches `last_known_id`.
        last_id = messages[-1].id
        is_last = last_id + 1 >= before_id or (
            len(messages) < _PAGE_SIZE and last_id >= (last_known_id or MAX_SNOWFLAKE)
        )
        messages = [message for message in messages if message.id < before_id]
        return _FetchedPage(channel_id, after_id, min(before_id, last_id + 1), messages, is_last)

    async def _is_message_deleted(self, source: discord.PartialMessageable, message_id: int) -> bool:
        """Fetch `message_id` to distinguish deletion from a missing permission: both give an empty page."""
        try:
            await self._bot.rate_limiter.send_request(partial(source.fetch_message, message_id))
        except discord.NotFound as error:
            if error.code != _UNKNOWN_MESSAGE:
                raise
            return True
        return False

    def _build_page_change(
        self, parent_channel_id: int, page: _FetchedPage, backfill_range: BackfillRange | None
    ) -> HistoryPage:
        """Convert `page` to a store change. Without `backfill_range`, it only updates stored messages."""
        if self._bot.settings.archives_only:
            cutoff = (
                discord.utils.snowflake_time(self._guild_state.records[CONTENT_CUTOFF]).timestamp() * 1000
            )
            changes = (to_message_change(message, parent_channel_id) for message in page.messages)
            textless = [
                replace(
                    change, text="", edited_at_ms=change.edited_at_ms if change.edited_at_ms > cutoff else 0
                )
                for change in changes
            ]
            return HistoryPage(
                page.channel_id, page.after_id, page.before_id, [], textless, has_content=False
            )
        is_learned = self._guild_state.get_learning_start_id(parent_channel_id) is not None
        learnable, others = [], []
        for message in page.messages:
            is_new = backfill_range is not None and message.id > max(
                self._get_ingest_cutoff(backfill_range, page.channel_id),
                self._get_ingest_cutoff(backfill_range, message.author.id),
            )
            if (
                is_learned
                and (is_new or message.edited_at)
                and is_learnable(self._bot, self._guild_state, message)
            ):
                learnable.append(to_message_change(message, parent_channel_id, only_if_known=not is_new))
            else:
                others.append(to_message_change(message, parent_channel_id))
        includes_archives = backfill_range is not None and backfill_range.is_full_history
        return HistoryPage(
            page.channel_id, page.after_id, page.before_id, learnable, others, includes_archives
        )

    def _get_ingest_cutoff(self, backfill_range: BackfillRange, member_or_thread_id: int) -> int:
        """Return the ID after which messages of `member_or_thread_id` are learned. `!forget` raises it."""
        cutoff_id = self._sync_state.ingest_cutoffs.get(member_or_thread_id, 0)
        if backfill_range.is_full_history:
            # A backfill deliberately restores what was erased before it was requested.
            return cutoff_id if cutoff_id > backfill_range.before_id else 0
        start_id = self._guild_state.get_learning_start_id(backfill_range.parent_channel_id)
        return max(backfill_range.after_id, cutoff_id, start_id or 0)


def _get_id_span(channel: MessageChannel, max_id: int = MAX_SNOWFLAKE) -> int:
    """Return the snowflake distance from the creation of `channel` to its last message, or to `max_id`."""
    return max(0, min(max_id, channel.last_message_id or 0) - channel.id)
