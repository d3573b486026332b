"""Search and sample the posts of one voice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random

import numpy as np
from numpy.typing import NDArray

from markov.storage.sqlite.sql import IN_ARRAY, Db, encode_array, fetch_scalar, parse_integers
from markov.storage.tables.postings import OFFSET_BITS, read_postings
from markov.storage.tables.posts import read_batch, read_batch_by_ids
from markov.storage.tables.sources import Contribution, Source
from markov.storage.tables.transitions import read_successor_counts
from markov.storage.tables.words import WordQueries
from markov.storage.tokens import BOUNDARY_TERM, Phrase, PostBatch, find_phrase_starts
from markov.text.tokenize import Int64Array

_POSTS_PER_READ = 10_000
_MIN_POSTS_PER_READ = 8
# Reading one post costs about as much as loading this many index entries.
_ENTRIES_PER_POST_READ = 150
_MAX_PROBE_COUNT = 100
# Probing one number costs about as much as skipping this many rows with OFFSET.
_ROWS_SKIPPED_PER_PROBE = 500


class Corpus:
    """The posts in `sources`, or only those of the authors in `contributions`. Valid within one snapshot."""

    def __init__(
        self, db: Db, sources: Sequence[Source], contributions: Sequence[Contribution], rng: Random
    ) -> None:
        self._db = db
        self._rng = rng
        self._last_numbers = {source.id: source.last_number for source in sources}
        self.post_count = sum(part.post_count for part in contributions or sources)
        # The only author of an archive needs no filter.
        if self.post_count == sum(source.post_count for source in sources):
            contributions = ()
        self._author_ids = sorted({contribution.author_id for contribution in contributions})
        self._partitions = [
            (
                contribution.source_id,
                f"INDEXED BY posts_by_author WHERE author = {contribution.author_id:d} AND",
                contribution.post_count,
            )
            for contribution in contributions
        ] or [(source.id, "WHERE", source.post_count) for source in sources]

    def find_posts(self, phrase: Phrase, limit: int | None = None, max_reads: int | None = None) -> PostBatch:
        """Return all posts that contain `phrase`, or a uniform sample of `limit` of them.

        With `max_reads`, only about so many candidates are examined, so the sample may be smaller.
        """
        candidates = _drop_adjacent_duplicates(self._find_candidates(phrase)[1])
        batches, match_count = [], 0
        for indexes in self._iter_chunks(len(candidates), limit, max_reads):
            posts = self._read_posts(np.sort(candidates[indexes]))
            is_match = posts.match_phrase(phrase) & self._match_authors(posts)
            if limit is not None and (excess := match_count + int(is_match.sum()) - limit) > 0:
                is_match[self._rng.sample(np.flatnonzero(is_match).tolist(), excess)] = False
            if is_match.any():
                batches.append(posts.select_posts(is_match))
                if (match_count := match_count + len(batches[-1])) == limit:
                    break
        return PostBatch.concatenate_batches(batches)

    def find_post_ids(self, phrase: Phrase) -> Int64Array:
        """Return the IDs of all posts that contain `phrase`. A single word needs only the index."""
        if len(phrase) == 1 and not self._author_ids:
            return _drop_adjacent_duplicates(self._find_candidates(phrase)[1])
        return self.find_posts(phrase).post_ids

    def count_successors(self, context: Sequence[int]) -> Counter[int]:
        """Return how often each token followed the token IDs `context`, which may start with a boundary."""
        if len(context) == 1 and not self._author_ids:
            return read_successor_counts(self._db, self._last_numbers, context[0])
        phrase = WordQueries(self._db).get_exact_phrase(context)
        is_start = len(phrase) == 1 and phrase[0] is BOUNDARY_TERM
        posts = self.read_random_range(self.post_count) if is_start else self.find_posts(phrase)
        token_ids, _ = posts.pad_token_ids()
        return Counter(token_ids[find_phrase_starts(token_ids[:-1], phrase) + len(phrase)].tolist())

    def sample_neighbor(self, context: Sequence[int], *, forward: bool) -> int | None:
        """Return the token after (or before) a uniformly random occurrence of the token IDs `context`.

        The result follows the counted probabilities. It is None if `context` does not occur.
        """
        phrase = WordQueries(self._db).get_exact_phrase(context)
        if len(phrase) == 1 and phrase[0] is BOUNDARY_TERM:
            return int(self.read_random_range(1).token_ids[0])
        anchor_index, occurrences = self._find_candidates(phrase)
        for indexes in self._iter_chunks(len(occurrences), 1, None):
            posts = self._read_posts(occurrences[indexes])
            token_ids, boundaries = posts.pad_token_ids()
            # A post's n-th entry in the index stands for the n-th occurrence of the anchor word in it.
            ranks = indexes - occurrences.searchsorted(posts.post_ids)
            anchors = np.flatnonzero(token_ids == context[anchor_index])
            starts = anchors[anchors.searchsorted(boundaries[:-1]) + ranks] - anchor_index
            is_start = np.zeros(len(token_ids), np.bool_)
            is_start[find_phrase_starts(token_ids, phrase)] = True
            if len(
                starts := starts[
                    is_start.take(starts, mode="clip") & (starts >= 0) & self._match_authors(posts)
                ]
            ):
                return int(token_ids[starts[0] + (len(phrase) if forward else -1)])
        return None

    def read_random_range(self, post_count: int) -> PostBatch:
        """Return up to `post_count` consecutive posts from a uniformly random one, wrapping at the end."""
        partitions = self._partitions
        first, number, remaining, batches = 0, 0, min(post_count, self.post_count), []
        if remaining < self.post_count:
            (first,) = self._rng.choices(range(len(partitions)), [size for _, _, size in partitions])
            number = self._sample_number(*partitions[first])
        for source_id, where, _ in (*partitions[first:], *partitions[: first + 1]):
            rows = f"(SELECT * FROM posts {where} source = ? AND number >= ? LIMIT ?)"
            batches.append(read_batch(self._db, rows, (source_id, number, remaining)))
            if not (remaining := remaining - len(batches[-1])):
                break
            number = 0
        return PostBatch.concatenate_batches(batches)

    def _sample_number(self, source_id: int, where: str, post_count: int) -> int:
        """Return the number of a uniformly random post of one partition, however many numbers are unused."""
        query = f"SELECT number FROM posts {where} source = ?"
        for _ in range(min(_MAX_PROBE_COUNT, post_count // _ROWS_SKIPPED_PER_PROBE)):
            number = self._rng.randint(1, self._last_numbers[source_id])
            if fetch_scalar(self._db, f"{query} AND number = ?", source_id, number):
                return number
        return int(
            fetch_scalar(self._db, f"{query} LIMIT 1 OFFSET ?", source_id, self._rng.randrange(post_count))
        )

    def _find_candidates(self, phrase: Phrase) -> tuple[int, Int64Array]:
        """Return the index of the rarest term, and the sorted post ID of each occurrence that may match.

        The other terms and the authors filter the occurrences while that is cheaper than reading the posts.
        """
        (anchor_index, anchor), *others = sorted(
            ((index, term) for index, term in enumerate(phrase) if term is not BOUNDARY_TERM),
            key=lambda item: item[1].frequency,
        )
        candidates = read_postings(self._db, self._blocks, anchor.index_keys)
        if self._author_ids and len(candidates) * 10 > self.post_count:
            candidates = _intersect_sorted(candidates, self._author_post_ids)
        for _, term in others:
            if (len(candidates) - _MIN_POSTS_PER_READ) * _ENTRIES_PER_POST_READ < term.frequency:
                break
            blocks = _drop_adjacent_duplicates(candidates >> OFFSET_BITS).tolist()
            candidates = _intersect_sorted(candidates, read_postings(self._db, blocks, term.index_keys))
        return anchor_index, candidates

    def _iter_chunks(self, count: int, limit: int | None, max_reads: int | None) -> Iterator[Int64Array]:
        """Yield the indexes below `count`: in order, or with a `limit` in random, growing chunks."""
        if limit is None:
            yield from np.split(np.arange(count), range(_POSTS_PER_READ, count, _POSTS_PER_READ))
            return
        # The first chunk usually suffices, and is sampled without shuffling all indexes.
        size = min(count, max(limit, _MIN_POSTS_PER_READ))
        yield (first_chunk := np.array(self._rng.sample(range(count), size), np.int64))
        if size == count:
            return
        rest = np.delete(np.arange(count), first_chunk)
        rng = np.random.default_rng(self._rng.getrandbits(64))
        rest = rng.choice(rest, min(len(rest), max_reads or count), replace=False)
        while len(rest):
            size = min(4 * size, _POSTS_PER_READ)
            yield rest[:size]
            rest = rest[size:]

    def _read_posts(self, post_ids: Int64Array) -> PostBatch:
        return read_batch_by_ids(self._db, post_ids.tolist())

    def _match_authors(self, posts: PostBatch) -> NDArray[np.bool_]:
        return np.isin(posts.author_ids, self._author_ids) if self._author_ids else posts.lengths > 0

    @cached_property
    def _blocks(self) -> list[int]:
        return [
            source_id << 32 >> OFFSET_BITS | block
            for source_id, last_number in self._last_numbers.items()
            for block in range((last_number >> OFFSET_BITS) + 1)
        ]

    @cached_property
    def _author_post_ids(self) -> Int64Array:
        query = f"SELECT group_concat(source << 32 | number) FROM posts WHERE author {IN_ARRAY}"
        return np.sort(parse_integers(fetch_scalar(self._db, query, encode_array(self._author_ids))))


def _intersect_sorted(values: Int64Array, others: Int64Array) -> Int64Array:
    """Return those of `values`, duplicates included, that occur in the sorted `others`."""
    return values[others.take(others.searchsorted(values), mode="clip") == values] if len(others) else others


def _drop_adjacent_duplicates(values: Int64Array) -> Int64Array:
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values
