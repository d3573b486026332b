"""Detects gaps from gateway events and permission changes, and starts a catch-up for each."""

import asyncio
from collections.abc import Callable
from typing import Any

import discord
from discord.ext import commands

from bot.channels import ParentChannel
from bot.core.base import Cog
from bot.guilds import GuildState, TaskKey
from bot.guilds.tasks import BACKFILL_TASK
from bot.ingest.catch_up import CATCH_UP_TASKS, report_gap, start_catch_up
from bot.ingest.rules import can_bot_read
from bot.shards import get_shard_id
from markov.errors import log_unexpected_error

# When a channel becomes visible again, its threads arrive in a separate, later event.
_THREAD_SYNC_DELAY_SECONDS = 0.5


class GapDetector(Cog):
    async def cog_load(self) -> None:
        self.bot.guild_states.on_swap = self._handle_store_swap
        self._event_tasks = [
            asyncio.create_task(self._watch_event("guild_channel_update", self._handle_channel_update))
        ]
        for event in ("guild_role_update", "guild_role_delete", "member_update"):
            self._event_tasks.append(asyncio.create_task(self._watch_event(event, self._handle_role_change)))

    async def cog_unload(self) -> None:
        for task in self._event_tasks:
            task.cancel()

    @commands.Cog.listener()
    async def on_shard_connect(self, shard_id: int) -> None:
        """Freeze the shard's watermarks before the first message arrives: a new session replays nothing."""
        for guild_state in self.bot.guild_states:
            if get_shard_id(guild_state.id, self.bot.shard_count) == shard_id:
                guild_state.sync_state.has_unrecorded_gap = True

    @commands.Cog.listener("on_guild_unavailable")
    @commands.Cog.listener("on_guild_remove")
    async def handle_guild_loss(self, guild: discord.Guild) -> None:
        self.bot.guild_states[guild.id].sync_state.has_unrecorded_gap = True

    @commands.Cog.listener("on_guild_available")
    @commands.Cog.listener("on_guild_join")
    async def handle_guild_arrival(self, guild: discord.Guild) -> None:
        report_gap(self.bot, self.bot.guild_states[guild.id])

    @commands.Cog.listener()
    async def on_guild_channel_create(self, channel: discord.abc.GuildChannel) -> None:
        if isinstance(channel, ParentChannel) and not can_bot_read(channel):
            self.bot.guild_states[channel.guild.id].sync_state.unreadable_channel_ids.add(channel.id)

    async def _watch_event(self, event: str, handler: Callable[..., Any]) -> None:
        """Call `handler` synchronously when each `event` is dispatched.

        A listener runs later, and after a burst of events it would miss that a channel was briefly hidden.
        """

        def call_handler(
            changed: discord.abc.GuildChannel | discord.Role | discord.Member, *args: object
        ) -> bool:
            try:
                handler(changed, *args)
            except Exception as error:
                log_unexpected_error(f"{event} (guild {changed.guild.id})", error)
            return False  # The check never passes, so it is called for every event.

        await self.bot.wait_for(event, check=call_handler)

    def _handle_channel_update(self, _: object, channel: discord.abc.GuildChannel) -> None:
        self._update_channel_access(channel.guild, channel)

    def _handle_role_change(self, before: discord.Role | discord.Member, after: object = None) -> None:
        # Moving one role sends an event for each role that it passes.
        if isinstance(before, discord.Role) and before.permissions == getattr(after, "permissions", None):
            return
        self._update_channel_access(before.guild, *before.guild.channels)

    def _update_channel_access(self, guild: discord.Guild, *channels: discord.abc.GuildChannel) -> None:
        """Record a gap for each of `channels` that became unreadable, and catch up on the reverse."""
        guild_state = self.bot.guild_states[guild.id]
        sync_state = guild_state.sync_state
        for channel in channels:
            if not isinstance(channel, ParentChannel):
                continue
            was_readable = channel.id not in sync_state.unreadable_channel_ids
            if can_bot_read(channel) == was_readable:
                continue
            if not was_readable:
                channel.last_message_id = None  # It is stale: a hidden channel gets no events.
                sync_state.mark_readable(channel.id)
                guild_state.tasks.start_task(
                    TaskKey(f"catch-up in {channel.id}"), self._start_after_thread_sync(guild_state)
                )
            else:
                sync_state.unreadable_channel_ids.add(channel.id)
                if not sync_state.has_unrecorded_gap and (
                    start_id := guild_state.get_learning_start_id(channel.id)
                ):
                    sync_state.add_missed_range(channel.id, start_id)
                    if not guild_state.store.queue.submit(sync_state.to_record()):
                        report_gap(self.bot, guild_state)

    async def _start_after_thread_sync(self, guild_state: GuildState) -> None:
        await asyncio.sleep(_THREAD_SYNC_DELAY_SECONDS)
        start_catch_up(self.bot, guild_state)

    def _handle_store_swap(self, guild_state: GuildState) -> None:
        """Cancel the tasks that track the previous store file, and catch up on the new one."""
        for task_key in (*CATCH_UP_TASKS, BACKFILL_TASK):
            guild_state.tasks.cancel_task(task_key)
            guild_state.tasks.release_key(task_key)
        if guild_state.is_bot_member:
            start_catch_up(self.bot, guild_state)
