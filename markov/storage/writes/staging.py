"""Write an import to hidden sources in short transactions, then publish it with one update."""

import shutil
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from markov.duplicates import PostIdentity
from markov.errors import MarkovError
from markov.storage.sqlite.sql import IN_ARRAY, encode_array, fetch_scalar, insert_values
from markov.storage.tables.identities import record_replaced_digests
from markov.storage.tables.posts import PostFilter
from markov.storage.tables.sources import add_archive_source, count_source_posts, resolve_archive_name
from markov.storage.tables.transitions import TransitionBuffer, write_transitions
from markov.storage.writes.forgetting import apply_pending_erasures
from markov.storage.writes.import_filter import FilterResult, ImportFilter
from markov.storage.writes.maintenance import drop_staged_sources
from markov.storage.writes.post_writer import NewPosts, PostWriter
from markov.storage.writes.token_cache import TokenCache
from markov.text.normalize import compute_digest
from markov.text.tokenize import Int64Array, PackedPosts, clean_posts, pack_token_lists

if TYPE_CHECKING:
    from markov.archives import DiscordLocation, RawPost
    from markov.archives.batch import Batch

_DISCORD_COLUMNS = ("user_ids", "message_ids", "channel_ids", "replied_to_ids", "timestamps", "lookup_keys")
_MIN_RESERVED_BYTES = 16 << 20
_MAX_RESERVED_BYTES = 256 << 20


class StagedImport:
    """The transactions of one import into `archive`. `ImportSession` runs them in order."""

    def __init__(self, archive: str, path: Path | None) -> None:
        self._path = path
        self.archive = archive
        self.id = 0
        self.transitions = TransitionBuffer()
        self._token_cache = TokenCache()
        self._post_count = 0
        self._source_ids: dict[tuple[int | None, int | None, bool], int] = {}

    def begin_import(self, writer: PostWriter) -> None:
        """Drop the sources of crashed imports, resolve the archive's name and assign the import's `id`."""
        drop_staged_sources(writer.db)
        self.archive = resolve_archive_name(writer.db, self.archive)
        self.id = self._ensure_source(writer, None, from_discord=False)

    def add_posts(self, writer: PostWriter, batch: Batch, import_filter: ImportFilter) -> FilterResult:
        """Stage the posts of `batch` that `import_filter` accepts, and buffer their transitions."""
        self._require_staged(writer)
        filter_result = import_filter.filter_batch(writer.db, batch)
        is_accepted, posts = filter_result.is_accepted, batch.get_discord_posts_by_index()
        source_ids = np.full(len(batch), self.id)
        columns: dict[str, Sequence[Any]] = {}
        if posts:
            locations = dict.fromkeys(post.location for post in posts.values())
            source_ids_by_location = {
                location: self._ensure_source(writer, location, from_discord=True) for location in locations
            }
            source_ids[list(posts)] = [source_ids_by_location[post.location] for post in posts.values()]
            self._record_duplicates(writer, batch, filter_result, source_ids.tolist())
            rows = (
                _make_discord_row(posts[index], filter_result.identities[index])
                if index in posts
                else (None,) * len(_DISCORD_COLUMNS)
                for index in np.flatnonzero(is_accepted).tolist()
            )
            columns = dict(zip(_DISCORD_COLUMNS, zip(*rows, strict=True), strict=False))
        accepted = batch.select_posts(is_accepted)
        new_posts = NewPosts(
            accepted.words, source_ids[is_accepted], accepted.authors, accepted.digests.tolist(), **columns
        )

        # A changed count means that posts were erased since the last batch, perhaps with cached words.
        if (post_count := count_source_posts(writer.db, self._source_ids.values())) != self._post_count:
            self._token_cache = TokenCache()
        writer.add_posts(new_posts, self.transitions, self._token_cache.acquire_words)
        self._post_count = post_count + len(accepted)
        _require_free_space(self._path)
        return filter_result

    def add_transitions(self, writer: PostWriter, rows: Int64Array) -> None:
        self._require_staged(writer)
        write_transitions(writer.db, rows)
        _require_free_space(self._path)

    def publish(self, writer: PostWriter, on_request: bool | None, fallback_channel_id: int | None) -> int:
        """Make the import visible and return its post count.

        `on_request` applies to the whole archive unless it is None, and `fallback_channel_id` to this import.
        """
        self._require_staged(writer)
        writer.db.execute(
            "DELETE FROM sources WHERE state = 'staged' AND last_number = 0"
            " AND id NOT IN (SELECT source FROM spare_messages UNION SELECT source FROM twin_digests)"
        )
        writer.db.execute(
            "UPDATE sources SET state = 'ready', stand_in = ? WHERE state = 'staged'", (fallback_channel_id,)
        )
        apply_pending_erasures(writer, self.id)
        if on_request is not None:
            set_on_request(writer, self.archive, on_request)
        return count_source_posts(writer.db, self._source_ids.values())

    def _require_staged(self, writer: PostWriter) -> None:
        """Raise MarkovError if a source of this import was dropped since the last transaction."""
        query = f"SELECT count(*) FROM sources WHERE state = 'staged' AND id {IN_ARRAY}"
        if fetch_scalar(writer.db, query, encode_array(self._source_ids.values())) < len(self._source_ids):
            raise MarkovError(
                "The import was stopped, because its archive or channel has just been forgotten."
            )

    def _ensure_source(
        self, writer: PostWriter, location: DiscordLocation | None, *, from_discord: bool
    ) -> int:
        """Return the ID of this import's source for `location`, creating it if necessary."""
        channel_id, guild_id = (location.channel_id, location.guild_id) if location else (None, None)
        key = (channel_id, guild_id, from_discord and channel_id is None)
        if key not in self._source_ids:
            self._source_ids[key] = add_archive_source(writer.db, self.archive, "staged", self.id, *key)
        return self._source_ids[key]

    def _record_duplicates(
        self, writer: PostWriter, batch: Batch, filter_result: FilterResult, source_ids: list[int]
    ) -> None:
        """Record the posts that other sources contain, and free the message IDs in dropped sources."""
        writer.remove_posts(PostFilter.by_messages(filter_result.dropped_message_ids))
        shared_values = [
            value
            for index in filter_result.shared_indexes
            for value in (source_ids[index], filter_result.identities[index].message_id)
        ]
        insert_values(
            writer.db,
            "INSERT OR IGNORE INTO spare_messages (source, message) VALUES {rows}",
            2,
            shared_values,
        )
        record_replaced_digests(
            writer.db,
            [(source_ids[index], int(batch.digests[index])) for index in filter_result.copy_indexes],
        )


def _make_discord_row(post: RawPost, identity: PostIdentity) -> tuple[int | None, ...]:
    """Return the values of `post` for `_DISCORD_COLUMNS`."""
    without_id = (None, None) if post.message_id else (post.unix_time, identity.lookup_key)
    return post.user_id, post.message_id, identity.channel_id or None, post.replied_to_id, *without_id


def set_on_request(writer: PostWriter, archive: str, on_request: bool) -> None:
    """Set `Source.is_on_request` for all sources of `archive`. Later imports inherit it."""
    writer.db.execute("UPDATE sources SET on_request = ? WHERE archive = ?", (on_request, archive))


def set_fallback_channel(
    writer: PostWriter, source_ids: Sequence[int], fallback_channel_id: int | None
) -> None:
    """Set `Source.fallback_channel_id` for `source_ids`."""
    writer.db.execute(
        f"UPDATE sources SET stand_in = ? WHERE id {IN_ARRAY}",
        (fallback_channel_id, encode_array(source_ids)),
    )


def _require_free_space(path: Path | None) -> None:
    """Raise MarkovError if the disk is nearly full, because purging the import would need space too."""
    if path is None:  # The store is in memory.
        return
    size = sum(file.stat().st_size for file in (path, Path(f"{path}-wal")) if file.exists())
    if shutil.disk_usage(path).free < min(_MIN_RESERVED_BYTES + size, _MAX_RESERVED_BYTES):
        raise MarkovError("The disk is too full for this import, so none of it was learned. Free some space.")


def learn_texts(
    writer: PostWriter, archive: str, texts: Sequence[str | Sequence[str]], author: str = ""
) -> int:
    """Add `texts` to `archive` without staging or deduplication. Return how many had any words.

    A string is cleaned and tokenized. Any other sequence is a token list, which is stored unchanged.
    """
    strings = [text for text in texts if isinstance(text, str)]
    token_lists = [tokens for tokens in texts if tokens and not isinstance(tokens, str)]
    has_words, words = clean_posts(strings)
    post_count = _add_unstaged_posts(writer, archive, author, words, compress(strings, has_words))
    return post_count + _add_unstaged_posts(
        writer, archive, author, pack_token_lists(token_lists), map(" ".join, token_lists)
    )


def _add_unstaged_posts(
    writer: PostWriter, archive: str, author: str, words: PackedPosts, texts: Iterable[str]
) -> int:
    """Add `words` to `archive` with the digests of their `texts`, and return the post count."""
    if post_count := len(words.lengths):
        archive = resolve_archive_name(writer.db, archive)
        query = """
            SELECT max(id) FROM sources
            WHERE archive = ? AND channel IS NULL AND NOT unplaced AND state = 'ready'
        """
        source_id = fetch_scalar(writer.db, query, archive) or add_archive_source(writer.db, archive, "ready")
        digests = [compute_digest(f"\0{author}\0{text}") for text in texts]
        writer.add_posts(
            NewPosts(words, np.full(post_count, source_id), names=[author] * post_count, digests=digests)
        )
    return post_count
