"""Recovers from a gap: a restart, a lost session, an outage, a full queue, or a temporarily hidden channel.

Missed messages are read immediately, and the most recent stored messages are reconciled. A low-priority scan
reconciles the rest. Channels that are not learned are read too, but only for opt-outs.
"""

import asyncio
import time
from datetime import timedelta

import discord

from bot.channels import ParentChannel
from bot.core.base import BaseBot
from bot.guilds import GuildState, TaskKey
from bot.guilds.config import LEARNED_CHANNELS
from bot.guilds.sync_state import BackfillRange
from bot.ingest.backfill import resume_backfill
from bot.ingest.reader import CONTENT_CUTOFF, HistoryReader, run_concurrently
from bot.ingest.rules import build_spoiler_deletions, can_bot_read
from markov.queries.summary import count_posts_by_channel, get_ingested_channel_ids
from markov.storage import StoredRange

CATCH_UP_TASK, IDLE_CHECK_TASK, RECONCILIATION_TASK, DEFERRED_RANGES_TASK = map(
    TaskKey, ("catch-up", "idle channels", "reconciliation", "deferred ranges")
)
CATCH_UP_TASKS = (CATCH_UP_TASK, IDLE_CHECK_TASK, RECONCILIATION_TASK, DEFERRED_RANGES_TASK)

DEFER_SECONDS = 3600
_RECENT_MESSAGE_COUNT = 100
_IDLE_THRESHOLD = timedelta(days=7)


def report_gap(bot: BaseBot, guild_state: GuildState) -> None:
    """Freeze the watermark and start a catch-up, because events after it may have been missed."""
    guild_state.sync_state.has_unrecorded_gap = True
    start_catch_up(bot, guild_state)


def start_catch_up(bot: BaseBot, guild_state: GuildState) -> None:
    """Start processing `guild_state.sync_state` in the background, unless a catch-up is running."""

    async def run_catch_up() -> None:
        await guild_state.retry_store_operation(guild_state.ensure_loaded)
        await CatchUp(bot, guild_state).run()

    guild_state.tasks.start_task(CATCH_UP_TASK, run_catch_up())


class CatchUp:
    """Processes the work in `guild_state.sync_state`. It has no other state, so cancelling it is safe."""

    def __init__(self, bot: BaseBot, guild_state: GuildState) -> None:
        self._bot, self._guild_state, self._sync_state = bot, guild_state, guild_state.sync_state
        self._reader = HistoryReader(bot, guild_state)

    async def run(self) -> None:
        """Do the urgent work until none remains, then start the low-priority tasks."""
        sync_state, tasks = self._sync_state, self._guild_state.tasks
        while True:
            await self._reader.wait_until_ready()
            if sync_state.has_unrecorded_gap:
                await self._record_gap()
                if not self._bot.settings.archives_only:
                    await resume_backfill(self._bot, self._guild_state)
            elif sync_state.unreconciled_channel_ids:
                await self._reconcile_recent_messages()
            elif due_ranges := [
                missed
                for channel_id, missed in sync_state.missed_ranges.items()
                if not missed.deferred_until and channel_id not in sync_state.unreadable_channel_ids
            ]:
                await run_concurrently(self._read_missed_range, due_ranges)
            else:
                break
        tasks.start_task(IDLE_CHECK_TASK, self._reconcile_idle_channels())
        tasks.start_task(RECONCILIATION_TASK, self._reconcile_all_messages())
        tasks.start_task(DEFERRED_RANGES_TASK, self._release_deferred_ranges())

    async def _record_gap(self) -> None:
        """Record the ranges to read and the channels to reconcile, then unfreeze the watermark."""
        sync_state, records = self._sync_state, self._guild_state.records
        ingested_channel_ids = await self._reader.run_query(get_ingested_channel_ids)
        post_counts = await self._reader.run_query(count_posts_by_channel)
        guild = await self._reader.wait_until_ready()
        channels = [channel for channel in guild.channels if isinstance(channel, ParentChannel)]
        last_message_ids = {channel.id: channel.last_message_id or 0 for channel in channels}
        for thread in guild.threads:
            last_message_ids[thread.parent_id] = max(
                last_message_ids.get(thread.parent_id, 0), thread.last_message_id or 0
            )

        sync_state.unreadable_channel_ids = {channel.id for channel in channels if not can_bot_read(channel)}
        learned = records[LEARNED_CHANNELS]
        start_ids = {channel.id: learned.get_start_id(channel.id) for channel in channels}
        gap_start_id = sync_state.watermark or min(filter(None, start_ids.values()), default=0)
        for channel in channels:
            if not (start_id := start_ids[channel.id] or gap_start_id):
                continue
            if channel.id in sync_state.unreadable_channel_ids:
                # `!learn on all` does not apply to a channel that the bot could never read.
                if start_ids[channel.id] and (
                    channel.id in ingested_channel_ids or channel.id in learned.start_ids
                ):
                    sync_state.add_missed_range(channel.id, start_id)
            elif last_message_ids[channel.id] > max(sync_state.watermark, start_id):
                sync_state.add_missed_range(channel.id, start_id)
            elif isinstance(channel, discord.TextChannel | discord.ForumChannel):
                # Only a thread that was archived during the gap can have new messages, which is rare.
                sync_state.add_missed_range(channel.id, start_id, deferred_until=time.time() + DEFER_SECONDS)
        self._reader.enqueue_changes(
            *build_spoiler_deletions(
                thread for thread in guild.threads if thread.parent_id in ingested_channel_ids
            )
        )
        # Skip imported channels that are not in this guild: they may belong to another one.
        sync_state.unreconciled_channel_ids |= ingested_channel_ids | (
            post_counts.keys() & last_message_ids.keys()
        )
        sync_state.has_unrecorded_gap = False
        if self._guild_state.store.exists:
            newest_id = max(last_message_ids.values(), default=0)
            cutoff = (
                (records[CONTENT_CUTOFF] or gap_start_id or newest_id)
                if self._bot.settings.archives_only
                else 0
            )
            self._reader.enqueue_changes(
                records.stage_value(CONTENT_CUTOFF, cutoff),
                sync_state.to_record(),
                sync_state.advance_watermark(newest_id),
            )

    async def _read_missed_range(self, backfill_range: BackfillRange) -> None:
        """Ingest `backfill_range`. If a learned channel exists but cannot be read, defer the range."""
        sync_state, channel_id = self._sync_state, backfill_range.parent_channel_id
        was_read = await self._reader.ingest_range(backfill_range, lambda *_: sync_state.to_record())
        exists = (await self._reader.wait_until_ready()).get_channel(channel_id)
        if was_read or not exists or self._guild_state.get_learning_start_id(channel_id) is None:
            sync_state.complete_range(backfill_range)
        # An unreconciled channel became readable again after the failure, and is retried immediately.
        elif channel_id not in sync_state.unreconciled_channel_ids:
            backfill_range.deferred_until = time.time() + DEFER_SECONDS
        self._reader.enqueue_changes(sync_state.to_record())

    async def _reconcile_recent_messages(self) -> None:
        """Reconcile the latest messages of `unreconciled_channel_ids`, and schedule the older ones."""
        sync_state = self._sync_state
        channel_ids, sync_state.unreconciled_channel_ids = sync_state.unreconciled_channel_ids, set()
        all_ranges = await self._reader.run_query(
            lambda snapshot: list(snapshot.messages.iter_latest_ranges(max_count=_RECENT_MESSAGE_COUNT))
        )
        if not (ranges := [stored for stored in all_ranges if stored.parent_channel_id in channel_ids]):
            return
        sync_state.restart_reconciliation()
        guild = await self._reader.wait_until_ready()
        missing_ids = {stored.parent_channel_id for stored in ranges} - {
            channel.id for channel in guild.channels
        }
        await run_concurrently(self._reader.forget_if_deleted, missing_ids)
        idle_cutoff_id = discord.utils.time_snowflake(discord.utils.utcnow() - _IDLE_THRESHOLD)
        sync_state.idle_ranges |= {
            stored.channel_id: stored
            for stored in ranges
            if stored.last_message_id <= idle_cutoff_id and stored.channel_id == stored.parent_channel_id
        }
        await run_concurrently(
            self._reconcile_range, [stored for stored in ranges if stored.last_message_id > idle_cutoff_id]
        )

    async def _reconcile_idle_channels(self) -> None:
        """Reconcile `idle_ranges` at low priority, the most recently active channel first."""
        while idle_ranges := self._sync_state.idle_ranges:
            latest = max(idle_ranges.values(), key=lambda stored: stored.last_message_id)
            await self._reconcile_range(idle_ranges.pop(latest.channel_id), low_priority=True)

    async def _reconcile_range(self, stored_range: StoredRange, *, low_priority: bool = False) -> None:
        """Reconcile `stored_range` page by page, skipping spans that have no stored message."""
        remaining: StoredRange | None = stored_range
        while remaining and remaining.channel_id == stored_range.channel_id:
            if low_priority:
                await self._bot.rate_limiter.wait_for_low_priority_slot()
            last_id = await self._reader.reconcile_page(remaining)
            if last_id >= stored_range.last_message_id:
                break
            remaining = await self._find_next_range((stored_range.channel_id, last_id))

    async def _reconcile_all_messages(self) -> None:
        """Advance the reconciliation cursor at low priority until its cycle is complete."""
        sync_state, reader = self._sync_state, self._reader
        while cursor := sync_state.reconciliation_cursor:
            await self._bot.rate_limiter.wait_for_low_priority_slot()
            stored = await self._find_next_range(cursor.position)
            if stored is None and not cursor.has_wrapped:
                cursor.position, cursor.has_wrapped = (0, 0), True
            elif stored is None or (
                cursor.has_wrapped and (stored.channel_id, stored.first_message_id) > cursor.end_position
            ):
                sync_state.reconciliation_cursor = None
            else:
                cursor.position = stored.channel_id, await reader.reconcile_page(stored)
            await reader.wait_until_ready()
            reader.enqueue_changes(sync_state.to_record())

    async def _release_deferred_ranges(self) -> None:
        """Start a catch-up for each deferred range when it is due."""
        while deferred := [
            missed for missed in self._sync_state.missed_ranges.values() if missed.deferred_until
        ]:
            earliest = min(deferred, key=lambda missed: missed.deferred_until)
            await asyncio.sleep(min(earliest.deferred_until - time.time(), DEFER_SECONDS))
            await self._bot.rate_limiter.wait_for_low_priority_slot()
            earliest.deferred_until = 0
            start_catch_up(self._bot, self._guild_state)

    async def _find_next_range(self, position: tuple[int, int]) -> StoredRange | None:
        """Return the first stored messages after `position`, a (channel ID, message ID) pair."""
        return await self._reader.run_query(lambda snapshot: snapshot.messages.find_next_range(*position))
