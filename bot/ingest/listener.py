"""Applies live messages, edits and deletions. A change that a full queue rejects triggers a catch-up."""

from contextlib import suppress
from dataclasses import replace

import discord
from discord.ext import commands

from bot.core.base import Cog
from bot.core.classifier import is_member_message
from bot.guilds import GuildState
from bot.guilds.config import IGNORED_MEMBER_IDS
from bot.guilds.tasks import BACKFILL_TASK
from bot.ingest.catch_up import report_gap
from bot.ingest.rules import build_spoiler_deletions, get_learning_channel_id, is_learnable, to_message_change
from markov.errors import StoreError
from markov.storage import Change, ChannelDeletion, MessageDeletion

# Chat that is not learned advances the watermark every 10 minutes, which bounds the search for opt-outs.
_MAX_WATERMARK_LAG = 600_000 << 22


class MessageListener(Cog):
    async def cog_load(self) -> None:
        self.bot.chat_listeners.append(self._ingest_message)

    def _ingest_message(self, message: discord.Message, guild_state: GuildState) -> None:
        """Enqueue `message` if its channel is learned, and advance the watermark."""
        parent_channel_id = get_learning_channel_id(message.channel)
        start_id = (
            None if self.bot.settings.archives_only else guild_state.get_learning_start_id(parent_channel_id)
        )
        if parent_channel_id and start_id is not None and message.id >= start_id:
            if message.author.id not in guild_state.records[IGNORED_MEMBER_IDS]:
                self._enqueue_change(guild_state, to_message_change(message, parent_channel_id))
        elif (
            message.id - guild_state.sync_state.watermark < _MAX_WATERMARK_LAG or not guild_state.store.exists
        ):
            return
        if record := guild_state.sync_state.track_live_message(message.id):
            guild_state.store.queue.submit(record)

    @commands.Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        """Replace the stored text, or erase it if the edited message may not be learned."""
        message = event.message
        # Pins and link previews cause this event too.
        if event.guild_id is None or message.edited_at is None or not is_member_message(message):
            return
        self.bot.clear_subjects([event.channel_id])
        guild_state = self.bot.guild_states[event.guild_id]
        if guild_state.is_load_queue_full or not guild_state.store.exists:
            return
        if not guild_state.is_loaded:
            with suppress(StoreError):  # Learning then counts as off, and the old text is still erased.
                await guild_state.ensure_loaded()
        parent_channel_id = get_learning_channel_id(message.channel)
        start_id = guild_state.get_learning_start_id(parent_channel_id)
        cutoff = max(
            guild_state.sync_state.ingest_cutoffs.get(key, 0)
            for key in (message.channel.id, message.author.id)
        )
        # A running backfill may have fetched an older version of this message, which must not win.
        should_ingest = start_id is not None and (
            message.id > max(start_id, cutoff) or guild_state.tasks.is_running(BACKFILL_TASK)
        )
        change = to_message_change(
            message, parent_channel_id or message.channel.id, only_if_known=not should_ingest
        )
        if (
            start_id is None
            or self.bot.settings.archives_only
            or not is_learnable(self.bot, guild_state, message)
        ):
            change = replace(change, text="")
        self._enqueue_change(guild_state, change, urgent=not change.text)

    @commands.Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        self._delete_messages(event.guild_id, event.channel_id, {event.message_id})

    @commands.Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        self._delete_messages(event.guild_id, event.channel_id, event.message_ids)

    @commands.Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        self._enqueue_deletion(self.bot.guild_states[event.guild_id], ChannelDeletion(event.thread_id))

    @commands.Cog.listener()
    async def on_raw_thread_update(self, event: discord.RawThreadUpdateEvent) -> None:
        if isinstance(thread := event.thread or self.bot.get_channel(event.thread_id), discord.Thread):
            for deletion in build_spoiler_deletions([thread]):
                self._enqueue_deletion(self.bot.guild_states[event.guild_id], deletion)

    @commands.Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        guild_state = self.bot.guild_states[channel.guild.id]
        guild_state.sync_state.unreadable_channel_ids.discard(channel.id)
        self._enqueue_deletion(guild_state, ChannelDeletion(channel.id))

    def _delete_messages(self, guild_id: int | None, channel_id: int, message_ids: set[int]) -> None:
        if guild_id is None:
            return
        self.bot.clear_subjects([channel_id])
        guild_state, channel = self.bot.guild_states[guild_id], self.bot.get_channel(channel_id)
        # An archived thread is not in discord.py's cache, but may be learned.
        is_unlearned = (
            guild_state.is_loaded
            and channel is not None
            and guild_state.get_learning_start_id(get_learning_channel_id(channel)) is None
        )
        self._enqueue_deletion(
            guild_state, MessageDeletion(message_ids, only_if_known=is_unlearned, channel_id=channel_id)
        )

    def _enqueue_deletion(self, guild_state: GuildState, change: Change) -> None:
        if guild_state.store.exists:
            self._enqueue_change(guild_state, change, urgent=True)

    def _enqueue_change(self, guild_state: GuildState, change: Change, *, urgent: bool = False) -> None:
        if not guild_state.store.queue.submit(change, urgent=urgent):
            report_gap(self.bot, guild_state)
