"""Data retention: deletes a guild's store after the bot is removed, and purges forgotten data from disk."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

import discord
from discord.ext import commands, tasks

from bot.core.base import Cog
from bot.guilds import GuildState
from bot.guilds.membership import APPLICATION_ID, REMOVED_AT
from bot.guilds.registry import PURGE_TASK
from bot.shards import get_shard_id
from markov.errors import StoreError
from markov.worker.memory import trim_heap

log = logging.getLogger(__name__)

_FINAL_SWEEP_TIMEOUT_SECONDS = 1


class GuildRetention(Cog):
    """Deletes a guild's store `LEAVE_GRACE_HOURS` after the bot was removed from the guild."""

    async def cog_load(self) -> None:
        self._guild_ids_by_shard: defaultdict[int, set[int]] = defaultdict(set)
        self._warned_guild_ids: set[int] = set()
        self.sweep_guilds.start()

    async def cog_unload(self) -> None:
        self.sweep_guilds.cancel()
        # A store that was created after the last sweep has no `APPLICATION_ID` yet.
        with suppress(TimeoutError):
            async with asyncio.timeout(_FINAL_SWEEP_TIMEOUT_SECONDS):
                for guild_state in filter(self._is_listed_by_gateway, self.bot.guild_states):
                    await self._update_retention(guild_state)

    @commands.Cog.listener()
    async def on_shard_connect(self, shard_id: int) -> None:
        self._guild_ids_by_shard[shard_id].clear()

    @commands.Cog.listener("on_guild_available")
    @commands.Cog.listener("on_guild_join")
    async def handle_guild_arrival(self, guild: discord.Guild) -> None:
        self._guild_ids_by_shard[guild.shard_id].add(guild.id)
        guild_state = self.bot.guild_states[guild.id]
        guild_state.is_bot_member = True
        await self._update_retention(guild_state)

    @commands.Cog.listener()
    async def on_guild_remove(self, guild: discord.Guild) -> None:
        self._guild_ids_by_shard[guild.shard_id].discard(guild.id)
        guild_state = self.bot.guild_states[guild.id]
        guild_state.is_bot_member = False
        if not guild_state.store.exists:  # Otherwise `_delete_when_due` logs the removal.
            log.info("Removed from server %s. It has no stored data.", guild.id)
        await guild_state.tasks.stop_all()
        await self._update_retention(guild_state, just_removed=True)

    @commands.Cog.listener()
    async def on_shard_ready(self, shard_id: int) -> None:
        """Treat stored guilds that the gateway did not list as removed, even if they are still cached."""
        for guild_state in self.bot.guild_states.list_stored_guilds():
            if (
                get_shard_id(guild_state.id, self.bot.shard_count) == shard_id
                and guild_state.id not in self._guild_ids_by_shard[shard_id]
            ):
                guild = self.bot.get_guild(guild_state.id)
                guild_state.is_bot_member = guild is not None and guild.unavailable
                if not guild_state.is_bot_member:
                    await guild_state.tasks.stop_all()
                    await self._update_retention(guild_state)

    @tasks.loop(seconds=60)
    async def sweep_guilds(self) -> None:
        for guild_state in self.bot.guild_states:
            await self._update_retention(guild_state)

    def _is_listed_by_gateway(self, guild_state: GuildState) -> bool:
        """Return whether this session listed the guild. Unlike `is_bot_member`, false while unknown."""
        return guild_state.id in self._guild_ids_by_shard[get_shard_id(guild_state.id, self.bot.shard_count)]

    async def _update_retention(self, guild_state: GuildState, *, just_removed: bool = False) -> None:
        """Record `APPLICATION_ID` while the bot is in the guild. After a removal, delete the store if due."""
        records, application_id = guild_state.records, self.bot.application_id
        is_recorded = (
            guild_state.is_loaded
            and records[APPLICATION_ID] == application_id
            and records[REMOVED_AT] is None
        )
        if (
            guild_state.is_bot_member and (is_recorded or not self._is_listed_by_gateway(guild_state))
        ) or not guild_state.store.exists:
            return
        try:
            async with guild_state.lock:
                await guild_state.ensure_loaded()
                if not guild_state.store.exists:
                    return
                if self._is_listed_by_gateway(guild_state) or just_removed:
                    await records.update(REMOVED_AT, lambda _: None)
                    await records.update(APPLICATION_ID, lambda _: application_id)
                if not guild_state.is_bot_member:
                    await self._delete_when_due(guild_state)
        except StoreError as error:
            guild_state.store.log_error(error)

    async def _delete_when_due(self, guild_state: GuildState) -> None:
        """Delete the store once `LEAVE_GRACE_HOURS` have passed, unless another application owns it."""
        hours = self.bot.settings.leave_grace_hours
        if guild_state.records[APPLICATION_ID] != self.bot.application_id:
            if guild_state.id not in self._warned_guild_ids:
                self._warned_guild_ids.add(guild_state.id)
                log.warning(
                    "This bot has not seen itself in server %s, so it leaves that server's data alone. "
                    "Invite the bot there, or delete %s from DATA_DIR.",
                    guild_state.id,
                    guild_state.store.path.name,
                )
            return
        # The host's clock can be wrong by days, at the removal or after a restart.
        now, is_new_removal = self.bot.clock.get_time(), guild_state.records[REMOVED_AT] is None
        removed_at = min(guild_state.records[REMOVED_AT] or now, now)
        await guild_state.records.update(REMOVED_AT, lambda _: removed_at)
        if is_new_removal:
            log.info(
                "Removed from server %s. Its data will be deleted in %g hours, unless the bot returns.",
                guild_state.id,
                hours,
            )
        if not guild_state.is_bot_member and now - removed_at >= hours * 3600:
            await self.bot.guild_states.delete_guild(guild_state)
            log.info("Deleted the data of server %s.", guild_state.id)


class StorePurger(Cog):
    """Periodically erases forgotten data from store files, and returns free heap memory to the system."""

    async def cog_load(self) -> None:
        self.purge_pending_stores.start()
        self.purge_all_stores.start()

    async def cog_unload(self) -> None:
        self.purge_pending_stores.cancel()
        self.purge_all_stores.cancel()

    @tasks.loop(seconds=10)
    async def purge_pending_stores(self) -> None:
        for guild_state in self.bot.guild_states:
            if guild_state.store.needs_purge:
                guild_state.tasks.start_task(PURGE_TASK, guild_state.store.purge())
        await asyncio.to_thread(trim_heap)

    @tasks.loop(hours=1)
    async def purge_all_stores(self) -> None:
        """Complete purges that a crash or another process left unfinished."""
        with suppress(StoreError):
            for guild_state in self.bot.guild_states.list_stored_guilds():
                await guild_state.purge_store()
