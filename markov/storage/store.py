"""The asynchronous interface to one guild's SQLite file."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, override

from markov.errors import InvalidKeyError, StoreError
from markov.storage.queue import WriteQueue
from markov.storage.snapshot import Snapshot, SnapshotCache
from markov.storage.sqlite.errors import CorruptStoreError, ReadOnlyError, translate_errors
from markov.storage.sqlite.file_monitor import FileChange, FileMonitor
from markov.storage.sqlite.pool import ConnectionPool, Role
from markov.storage.sqlite.sql import Db, open_transaction, truncate_wal
from markov.storage.writes import blocklist, forgetting, maintenance, recount, staging
from markov.storage.writes.apply import apply_changes
from markov.storage.writes.changes import (
    Change,
    ChannelDeletion,
    MessageDeletion,
    MessageUpsert,
)
from markov.storage.writes.import_filter import FilterResult, ImportFilter
from markov.storage.writes.post_writer import PostWriter

if TYPE_CHECKING:
    from markov.archives.batch import Batch

log = logging.getLogger(__name__)

MEMORY_PATH = ":memory:"

# The sleep between the transactions of an import or a purge, in which another process can take the write
# lock.
_YIELD_SECONDS = 0.003


def _make_write_method[**P, T](
    function: Callable[Concatenate[PostWriter, P], T],
) -> Callable[Concatenate[Store, P], Coroutine[Any, Any, T]]:
    """Return a `Store` method that flushes the queue, then calls `function` in one write transaction."""

    @wraps(function)
    async def run_operation(store: Store, /, *args: P.args, **kwargs: P.kwargs) -> T:
        await store.flush()
        result = await store._run_write(lambda writer: function(writer, *args, **kwargs))
        store.request_purge()
        return result

    return run_operation


class Store:
    """The store of `guild_id`, or the local store if that is None.

    An instance owns no connection and no model, so one can exist for every guild. A write is durable when its
    method returns.
    """

    learn_texts = _make_write_method(staging.learn_texts)
    set_on_request = _make_write_method(staging.set_on_request)
    set_fallback_channel = _make_write_method(staging.set_fallback_channel)
    opt_out = _make_write_method(forgetting.opt_out)
    replay_opt_out = _make_write_method(forgetting.replay_opt_out)
    opt_in = _make_write_method(forgetting.opt_in)
    defer_erasure = _make_write_method(forgetting.defer_erasure)
    forget_member = _make_write_method(forgetting.forget_member)
    forget_posts = _make_write_method(forgetting.forget_posts)
    forget_channel = _make_write_method(forgetting.forget_channel)
    forget_archive = _make_write_method(forgetting.forget_archive)
    forget_everything = _make_write_method(forgetting.forget_everything)
    block_phrases = _make_write_method(blocklist.block_phrases)
    unblock_phrases = _make_write_method(blocklist.unblock_phrases)
    repair = _make_write_method(recount.rebuild_counts)

    def __init__(self, guild_id: int | None, path: Path, pool: ConnectionPool) -> None:
        self.guild_id = guild_id
        self.path = path
        self.error_messages: set[str] = set()
        """The errors logged since the last successful write."""
        self.on_file_change: Callable[[], object] = lambda: None
        """Called after another program has deleted, replaced or created the file."""
        self.queue = WriteQueue(self._handle_file_change, self._commit_changes, self.log_error)
        self.needs_purge = False
        """Whether forgotten text may remain on disk until `purge` runs."""
        self._monitor = FileMonitor(path)
        self._pool = pool
        self._cache = SnapshotCache()

    async def read[**P, T](
        self, query: Callable[Concatenate[Snapshot, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `query(snapshot, *args, **kwargs)`, run in one read transaction on a connection's thread."""
        return await self._run_read("read", lambda db: query(Snapshot(db, self._cache), *args, **kwargs))

    async def scan[**P, T](
        self, query: Callable[Concatenate[Snapshot, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `read`, on a separate connection for slow queries, so that they do not delay `read`."""
        return await self._run_read("scan", lambda db: query(Snapshot(db, self._cache), *args, **kwargs))

    async def read_for_autocomplete[**P, T](
        self, query: Callable[Concatenate[Snapshot, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `read`, on a separate connection, because an autocomplete response cannot be deferred."""
        return await self._run_read(
            "autocomplete", lambda db: query(Snapshot(db, self._cache), *args, **kwargs)
        )

    async def read_for_import[T](self, query: Callable[[Snapshot], T]) -> T:
        """Like `read`, on a separate connection, so that a backlog of requests cannot stall an import."""
        return await self._run_read("import", lambda db: query(Snapshot(db, self._cache)))

    async def apply(self, *changes: Change) -> None:
        """Flush the queue, then commit `changes` in one transaction. They are not retried after an error."""
        await self.flush()
        await self._commit_changes(list(changes))

    async def flush(self) -> None:
        """Commit the changes queued so far. After a StoreError they remain queued."""
        await self.refresh()
        await self.queue.flush()

    async def find_inconsistent_tables(self) -> list[str]:
        """Return the names of the tables that differ from a recount of the posts. Empty if all match."""
        return await self._run_read("scan", recount.find_inconsistent_tables)

    @asynccontextmanager
    async def open_import(self, archive: str) -> AsyncIterator[ImportSession]:
        """Wait for the import lock, then yield a session that adds posts to `archive`.

        Readers see none of its posts until `ImportSession.publish`.
        """
        staged = staging.StagedImport(archive, None if isinstance(self, MemoryStore) else self.path)
        try:
            async with self._acquire_import_lock(wait=True):
                with translate_errors():
                    await self.flush()
                    await self._run_write(staged.begin_import)
                    await self._delete_dropped_sources()
                    yield ImportSession(self, staged)
        except BaseException:
            self.request_purge()
            raise

    async def refresh(self) -> None:
        """Switch to the file that is now at `path`, if another program has replaced or deleted it."""
        if self._monitor.detect_change():
            async with self.queue.commit_lock:
                await self._handle_file_change()

    @property
    def exists(self) -> bool:
        """Whether the file exists. Also True if its directory is unreadable."""
        try:
            return self.path.exists()
        except OSError:
            return True

    def request_purge(self) -> None:
        self.needs_purge = True

    async def purge(self) -> None:
        """Delete dropped sources and crashed imports, then truncate the WAL to erase forgotten text.

        `needs_purge` remains set after an error, or if a reader prevents the truncation.
        """
        await self.refresh()
        if not self.exists:
            return
        self.needs_purge = False
        try:
            if "staged" in await self._call_function("write", maintenance.read_hidden_states):
                async with self._acquire_import_lock(wait=False) as is_locked:
                    if is_locked:
                        await self._write_hidden(lambda writer: maintenance.drop_staged_sources(writer.db))
            await self._delete_dropped_sources()
            if not await self._call_function("write", truncate_wal):
                self.needs_purge = True
        except BaseException:
            self.needs_purge = True
            raise

    async def purge_after_forgetting(self) -> None:
        """Call `purge`. Its StoreError then states that the preceding removal is still committed."""
        try:
            await self.purge()
        except StoreError as error:
            raise StoreError(
                f"The posts are forgotten, but their text is not yet erased from the store's file. {error} "
                "Then run `markov-bot check` to erase it."
            ) from error

    async def _delete_dropped_sources(self) -> None:
        if "dropped" in await self._call_function("write", maintenance.read_hidden_states):
            while await self._write_hidden(lambda writer: maintenance.purge_step(writer.db)):
                pass
            await self._call_function("write", maintenance.vacuum_if_sparse)

    @asynccontextmanager
    async def _acquire_import_lock(self, *, wait: bool) -> AsyncIterator[bool]:
        """Lock out other imports in all processes, and yield whether the lock was acquired.

        Without `wait` there is one attempt. The operating system releases the lock if its owner dies.
        """
        import filelock  # Slow to import, and reading never needs it.

        lock = filelock.FileLock(f"{self.path}-import", mode=0o600, blocking=False)
        while True:
            with translate_errors(), suppress(filelock.Timeout):
                lock.acquire()
            if lock.is_locked or not wait:
                break
            await asyncio.sleep(0.1)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    async def drop_caches(self) -> None:
        """Close this store's connections to free their page caches. The next operation reopens them."""
        await self._pool.close(self.path)

    async def close(self) -> None:
        """Flush the queue and purge. A purge that fails or times out is left for the next start."""
        try:
            await self.flush()
            if self.needs_purge:
                with suppress(TimeoutError, StoreError):
                    async with asyncio.timeout(3):
                        await self.purge()
        finally:
            if unwritten_count := len(self.queue):
                log.warning(
                    "Server %s: %d changes were not written. The next start reads them again.",
                    self.guild_id,
                    unwritten_count,
                )
            self.queue.discard()

    def log_error(self, error: StoreError) -> None:
        """Log `error`, unless the same message has been logged since the last successful write."""
        if str(error) not in self.error_messages:
            log.error("Server %s: %s", self.guild_id, error)
        self.error_messages.add(str(error))

    async def _handle_file_change(self) -> None:
        """If the file has changed, reset connections and caches, and drop obsolete queued changes."""
        if not (file_change := self._monitor.detect_change()):
            return
        await self._pool.close_unlinked(self.path)
        self._monitor.accept_change()
        self._cache = SnapshotCache()
        self.error_messages.clear()
        if file_change is FileChange.DELETED:
            log.warning(
                "Server %s: the store was deleted, so this server starts with an empty one.", self.guild_id
            )
            self.queue.filter_changes(lambda _: False)
        elif file_change is FileChange.REPLACED:
            log.warning("Server %s: the store was replaced, and the new file is in use.", self.guild_id)
            self.queue.filter_changes(_is_deletion_or_edit)
        self.on_file_change()

    async def _call_function[T](self, role: Role, function: Callable[[Db], T]) -> T:
        """Call `function` on the connection for `role`. A corrupt file is not reopened until it changes."""
        self._monitor.raise_if_corrupt()
        self._monitor.expect_creation()
        try:
            result = await self._pool.call(self.path, role, function)
        except (CorruptStoreError, InvalidKeyError) as error:
            self._monitor.corruption_error = error
            await self._pool.close(self.path)
            self._monitor.mark_closed()
            raise
        except ReadOnlyError:
            # A process's connections to one file share the WAL index, and with it the read-only mode.
            await self._pool.close(self.path)
            raise
        self._monitor.detect_change()  # Records the inode if this call created the file.
        return result

    async def _run_read[T](self, role: Role, function: Callable[[Db], T]) -> T:
        def run_transaction(db: Db) -> T:
            with open_transaction(db, write=False):
                return function(db)

        try:
            await self.refresh()
            # A read must not create the file, so a missing store is read as an empty in-memory one.
            if self.exists:
                return await self._call_function(role, run_transaction)
            return await self._pool.call(None, role, run_transaction)
        except StoreError:
            self._cache = SnapshotCache()  # A restored file may have an earlier revision than the cache.
            raise

    async def _commit_changes(self, changes: list[Change]) -> None:
        await self._run_write(lambda writer: apply_changes(writer, changes))

    async def _write_hidden[T](self, function: Callable[[PostWriter], T]) -> T:
        """Run one transaction on staged or dropped sources. It does not invalidate readers' caches."""
        await asyncio.sleep(_YIELD_SECONDS)
        await self.flush()
        return await self._run_write(function, revision_increment=0)

    async def _run_write[T](self, function: Callable[[PostWriter], T], revision_increment: int = 1) -> T:
        """Call `function` in one write transaction, and add `revision_increment` to the revision."""

        def run_transaction(db: Db) -> T:
            writer = PostWriter(db)
            with open_transaction(db, write=True):
                result = function(writer)
                writer.flush_transitions()
                db.execute("UPDATE revision SET number = number + ?", (revision_increment,))
            if writer.has_forgotten:
                self.request_purge()
            return result

        result = await self._call_function("write", run_transaction)
        if self.error_messages and not self._monitor.corruption_error:
            log.info("Server %s: the store works again.", self.guild_id)
            self.error_messages.clear()
        return result


class MemoryStore(Store):
    """A store without files. All roles share one connection, and closing it discards the data."""

    def __init__(self, pool: ConnectionPool) -> None:
        super().__init__(None, Path(MEMORY_PATH), pool)
        self._import_lock = asyncio.Lock()

    @property
    @override
    def exists(self) -> bool:
        return True

    @override
    async def _handle_file_change(self) -> None:
        """Do nothing, even if a file is named `MEMORY_PATH`."""

    refresh = _handle_file_change

    @override
    async def _call_function[T](self, role: Role, function: Callable[[Db], T]) -> T:
        return await self._pool.call(None, "write", function)

    @override
    @asynccontextmanager
    async def _acquire_import_lock(self, *, wait: bool) -> AsyncIterator[bool]:
        should_acquire = wait or not self._import_lock.locked()
        async with self._import_lock if should_acquire else nullcontext():
            yield should_acquire


class ImportSession:
    """A running import. Call `add_posts` for each batch, then `write_transitions`, then `publish`."""

    def __init__(self, store: Store, staged: staging.StagedImport) -> None:
        self._store = store
        self.staged = staged

    async def add_posts(self, batch: Batch, import_filter: ImportFilter) -> FilterResult:
        """Stage the posts of `batch` that `import_filter` accepts, in one transaction."""
        if self.staged.transitions.is_full:
            await self.write_transitions()
        return await self._store._write_hidden(
            lambda writer: self.staged.add_posts(writer, batch, import_filter)
        )

    async def write_transitions(self) -> None:
        """Write the buffered transitions, one chunk in each transaction."""
        for rows in self.staged.transitions.drain_rows():
            await self._store._write_hidden(partial(self.staged.add_transitions, rows=rows))

    async def publish(self, on_request: bool | None, fallback_channel_id: int | None) -> int:
        """Make the import visible and return its post count. See `StagedImport.publish`."""
        await self._store.flush()
        return await self._store._run_write(
            lambda writer: self.staged.publish(writer, on_request, fallback_channel_id)
        )


def _is_deletion_or_edit(change: Change) -> bool:
    """Return whether to apply the queued `change` to a restored file.

    Catch-up reads the other changes again, and a queued watermark would make it skip messages.
    """
    return isinstance(change, MessageDeletion | ChannelDeletion) or (
        isinstance(change, MessageUpsert) and change.edited_at_ms > 0
    )
