"""The values in which storage returns posts and accepts phrases: token IDs in NumPy arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from markov.text.tokenize import Int64Array, sort_distinct

BOUNDARY_TOKEN_ID = 0
"""The token ID that precedes the first word of a post and follows the last."""
LOW_32_BITS = 0xFFFFFFFF

type TokenIds = tuple[int, ...]


@dataclass(frozen=True)
class Term:
    """One position of a phrase, which any of several words matches. Create it with `Snapshot.words`."""

    index_keys: Int64Array
    """The sorted keys of those words in the index. Empty if none is known."""
    frequency: int
    """The number of occurrences of those words in the whole store."""

    @cached_property
    def token_ids(self) -> Int64Array:
        return np.sort(self.index_keys & LOW_32_BITS)

    def match_tokens(self, token_ids: Int64Array) -> NDArray[np.bool_]:
        """Return which of `token_ids` match this term."""
        own_ids = self.token_ids
        if len(own_ids) <= 1:
            return np.equal(token_ids, own_ids[0] if len(own_ids) else -1)
        return np.equal(token_ids, own_ids.take(own_ids.searchsorted(token_ids), mode="clip"))


BOUNDARY_TERM = Term(np.array([BOUNDARY_TOKEN_ID]), 0)
"""Anchors a phrase at the start or the end of a post."""

type Phrase = Sequence[Term]


def find_phrase_starts(token_ids: Int64Array, phrase: Phrase) -> Int64Array:
    """Return each index of `token_ids` at which `phrase` starts."""
    starts = np.flatnonzero(phrase[0].match_tokens(token_ids[: max(0, len(token_ids) - len(phrase) + 1)]))
    for offset, term in enumerate(phrase[1:], 1):
        if len(starts):
            starts = starts[term.match_tokens(token_ids[starts + offset])]
    return starts


def group_by_source(post_ids: Int64Array) -> dict[int, list[int]]:
    """Return the distinct, sorted post numbers of `post_ids` by source ID."""
    post_ids = sort_distinct(post_ids)
    source_ids, starts = np.unique(post_ids >> 32, return_index=True)
    numbers = np.split(post_ids & LOW_32_BITS, starts)[1:]
    return {source_id: group.tolist() for source_id, group in zip(source_ids.tolist(), numbers, strict=True)}


@dataclass(frozen=True, slots=True)
class PostBatch:
    """Posts as columns. Each has an entry per post, except `token_ids`, which concatenates all posts."""

    post_ids: Int64Array
    """`source << 32 | number`, or 0 for a post that is not stored."""
    author_ids: Int64Array
    """0 for a post without an author."""
    lengths: Int64Array
    token_ids: Int64Array

    @classmethod
    def from_token_ids(cls, posts: Sequence[Sequence[int]]) -> Self:
        """Return a batch of `posts` without post IDs or authors."""
        zeros = np.zeros(len(posts), np.int64)
        return cls(zeros, zeros, np.array([*map(len, posts)], np.int64), np.fromiter(chain(*posts), np.int64))

    @classmethod
    def concatenate_batches(cls, batches: Iterable[PostBatch]) -> Self:
        columns = ((batch.post_ids, batch.author_ids, batch.lengths, batch.token_ids) for batch in batches)
        return cls(*map(np.concatenate, zip([np.empty(0, np.int64)] * 4, *columns, strict=True)))

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[TokenIds]:
        token_ids = tuple(self.token_ids.tolist())
        return (token_ids[start:end] for start, end in pairwise([0, *self.lengths.cumsum().tolist()]))

    @property
    def source_ids(self) -> Int64Array:
        return self.post_ids >> 32

    @property
    def numbers(self) -> Int64Array:
        """The number of each post within its source."""
        return self.post_ids & LOW_32_BITS

    def select_posts(self, mask: NDArray[np.bool_]) -> Self:
        token_ids = self.token_ids[mask.repeat(self.lengths)]
        return type(self)(self.post_ids[mask], self.author_ids[mask], self.lengths[mask], token_ids)

    def pad_token_ids(self) -> tuple[Int64Array, Int64Array]:
        """Return `token_ids` with one boundary around and between the posts, and the boundaries' indexes."""
        boundaries = np.append(0, (self.lengths + 1).cumsum())
        is_word = np.ones(boundaries[-1] + 1, np.bool_)
        is_word[boundaries] = False
        padded = np.full(len(is_word), BOUNDARY_TOKEN_ID)
        padded[is_word] = self.token_ids
        return padded, boundaries

    def match_phrase(self, phrase: Phrase) -> NDArray[np.bool_]:
        """Return which posts contain `phrase`."""
        padded, boundaries = self.pad_token_ids()
        is_match = np.zeros(len(self), np.bool_)
        is_match[boundaries.searchsorted(find_phrase_starts(padded, phrase), "right") - 1] = True
        return is_match
