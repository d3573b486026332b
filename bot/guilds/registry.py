"""`GuildState`, and the registry that has one for each guild of this process."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from bot.guilds.config import COOLDOWN_SECONDS, LEARNED_CHANNELS, PREFIX
from bot.guilds.records import StateRecords
from bot.guilds.sync_state import SyncState
from bot.guilds.tasks import TaskKey, TaskManager
from bot.settings import Settings
from bot.shards import get_shard_id
from markov.errors import StoreError
from markov.storage import Store, StoreRegistry

PURGE_TASK = TaskKey("purge")

_RETRY_SECONDS = 1.0
_MAX_LOAD_WAITERS = 2_000


class GuildState:
    """A guild's store, records and tasks. `records` and `sync_state` are valid after `ensure_loaded`."""

    def __init__(self, guild_id: int, store: Store, settings: Settings) -> None:
        self.id = guild_id
        self.store = store
        self.is_loaded = False
        self.is_bot_member = True
        """False once the bot is known to have been removed."""
        self.records = StateRecords(store)
        self.tasks = TaskManager(guild_id, store.log_error)
        self.sync_state = SyncState()
        self.lock = asyncio.Lock()
        """Serializes starting and stopping a backfill, opt-outs and opt-ins, and deleting the store."""
        self._settings = settings
        self._load_task: asyncio.Task[None] | None = None
        self._waiter_count = 0
        self._retry_at = 0.0

    @property
    def prefix(self) -> str:
        return self.records[PREFIX] or self._settings.command_prefix

    @property
    def cooldown_seconds(self) -> float:
        configured_seconds = self.records[COOLDOWN_SECONDS]
        return self._settings.cooldown_seconds if configured_seconds is None else configured_seconds

    def get_learning_start_id(self, parent_channel_id: int | None) -> int | None:
        """Return the snowflake from which `parent_channel_id` is learned, or None if it is not learned."""
        return self.records[LEARNED_CHANNELS].get_start_id(parent_channel_id) if parent_channel_id else None

    async def ensure_loaded(self) -> None:
        """Load the records if necessary. Concurrent callers share one attempt, and its `StoreError`."""
        await self.store.refresh()
        if self.is_loaded:
            return
        if self._load_task is None or (self._load_task.done() and time.monotonic() > self._retry_at):
            self._load_task = asyncio.create_task(self._load_records())
        self._waiter_count += 1
        try:
            await asyncio.shield(self._load_task)
        finally:
            self._waiter_count -= 1

    @property
    def is_load_queue_full(self) -> bool:
        """Whether so many callers await `ensure_loaded` that new messages must be left to the catch-up."""
        return self._waiter_count >= _MAX_LOAD_WAITERS

    async def retry_store_operation[T](self, operation: Callable[[], Awaitable[T]]) -> T:
        """Await `operation()` until it raises no `StoreError`, and return its result."""
        while True:
            try:
                return await operation()
            except StoreError as error:
                self.store.log_error(error)
                await asyncio.sleep(_RETRY_SECONDS)

    def invalidate_records(self) -> None:
        """Make the next `ensure_loaded` reload the records, after the store's file was replaced."""
        self.is_loaded = False
        self._retry_at = 0.0
        self.sync_state = SyncState()

    async def purge_store(self) -> None:
        """Erase forgotten data from the store's files. A long purge continues in the background."""
        self.tasks.start_task(PURGE_TASK, self.store.purge())
        await self.tasks.wait_with_timeout(PURGE_TASK)

    async def _load_records(self) -> None:
        try:
            await self.records.load_all()
        except StoreError as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.store.log_error(error)
            raise
        self.sync_state = SyncState.from_records(self.records)
        self.is_loaded = True


class GuildRegistry:
    """Maps a guild ID to its `GuildState`, which is created on first access."""

    def __init__(self, stores: StoreRegistry, settings: Settings) -> None:
        self.on_swap: Callable[[GuildState], object] = lambda _: None
        """Called with the state of a guild whose store file was deleted or restored."""
        self._stores = stores
        self._settings = settings
        self._guild_states: dict[int, GuildState] = {}

    def __getitem__(self, guild_id: int) -> GuildState:
        if guild_id not in self._guild_states:
            guild_state = self._guild_states[guild_id] = GuildState(
                guild_id, self._stores[guild_id], self._settings
            )
            guild_state.store.on_file_change = partial(self._handle_store_swap, guild_state)
        return self._guild_states[guild_id]

    def __iter__(self) -> Iterator[GuildState]:
        return iter(list(self._guild_states.values()))

    def is_local_guild(self, guild_id: int) -> bool:
        """Return whether `guild_id` is on a shard of this process. Processes may share `DATA_DIR`."""
        shard_ids, shard_count = self._settings.shard_ids, self._settings.shard_count
        return not (shard_ids and shard_count) or get_shard_id(guild_id, shard_count) in shard_ids

    def list_stored_guilds(self) -> list[GuildState]:
        """Return the states of this process's guilds that have a store file."""
        guild_ids = (store.guild_id for store in self._stores.list_on_disk())
        return [self[guild_id] for guild_id in guild_ids if guild_id and self.is_local_guild(guild_id)]

    async def delete_guild(self, guild_state: GuildState) -> None:
        """Stop the tasks of `guild_state`, unregister it, and delete its store."""
        await guild_state.tasks.stop_all(close=True)
        del self._guild_states[guild_state.id]
        try:
            await self._stores.delete(guild_state.id)
        except StoreError:  # For example on Windows, while a backup program has the file open.
            self[guild_state.id].is_bot_member = False  # The next retention sweep retries.
            raise

    async def stop_tasks(self) -> None:
        """Cancel the tasks of every guild, and reject new ones."""
        await asyncio.gather(*(guild_state.tasks.stop_all(close=True) for guild_state in self))

    def _handle_store_swap(self, guild_state: GuildState) -> None:
        guild_state.invalidate_records()
        self.on_swap(guild_state)
