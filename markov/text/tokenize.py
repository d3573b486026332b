"""Clean and tokenize posts in bulk, into NumPy arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, compress, count, filterfalse
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from markov.letters.counting import count_post_letters
from markov.text.clean import NON_LETTER_MARKUP, PLACEHOLDER_TOKEN, clean_token, is_clean_token, strip_spans
from markov.text.normalize import normalize_phrase
from markov.text.segment import join_words

type Int64Array = NDArray[np.int64]
type IntArray = NDArray[np.signedinteger]

_CHUNK_SIZE = 200  # Texts per chunk: few enough that their tokens stay in the CPU cache.


@dataclass(frozen=True, slots=True)
class PackedPosts:
    """Tokenized posts in columnar form. Iterating yields each post as a list of words.

    `words` is the vocabulary, `tokens` has the concatenated posts as indexes into `words`, and `lengths` has
    the token count of each post.
    """

    words: Sequence[str]
    tokens: IntArray
    lengths: Int64Array

    def select_posts(self, mask: NDArray[np.bool_]) -> PackedPosts:
        """Return the posts for which `mask` is true, with the same vocabulary."""
        if mask.all():
            return self
        return PackedPosts(self.words, self.tokens[np.repeat(mask, self.lengths)], self.lengths[mask])

    def count_letters(self) -> Int64Array:
        """Return a row of letter counts per post, in the field order of `LetterCounts`.

        Custom emoji and placeholders are not counted. Every post must have at least one token.
        """
        stripped_words = [
            (NON_LETTER_MARKUP.sub("", word) if "<" in word or PLACEHOLDER_TOKEN in word else word).replace(
                "\n", ""
            )
            for word in self.words
        ]
        return count_post_letters(stripped_words, self.tokens, self.lengths)

    def __iter__(self) -> Iterator[list[str]]:
        words = [self.words[token] for token in self.tokens.tolist()]
        for end, length in zip(np.cumsum(self.lengths).tolist(), self.lengths.tolist(), strict=True):
            yield words[end - length : end]


def tokenize_text(text: str) -> list[str]:
    """Return the cleaned words of `text`."""
    return next(iter(tokenize_posts([text])))


def is_unchanged_by_cleaning(text: str) -> bool:
    """Return whether tokenizing `text` removes nothing that phrase matching compares, such as a URL."""
    return normalize_phrase(join_words(tokenize_text(text))) == normalize_phrase(text)


def tokenize_posts(texts: Iterable[str]) -> PackedPosts:
    """Clean and tokenize `texts`, one post for each, even if empty. Each distinct token is cleaned once."""
    token_ids: defaultdict[str, int] = defaultdict(count().__next__)
    occurrences, token_counts = _index_raw_tokens(texts, token_ids)
    raw_token_count = len(token_ids)

    # Most raw tokens are already clean. Each of the others expands to zero or more words.
    unclean_tokens = list(filterfalse(is_clean_token, token_ids))
    unclean_ids = [token_ids[raw_token] for raw_token in unclean_tokens]
    cleaned = list(map(clean_token, unclean_tokens))
    cleaned_ids = np.array([token_ids[word] for words in cleaned for word in words], np.int32)
    is_word = np.ones(len(token_ids), np.bool_)
    is_word[unclean_ids] = False
    is_word[cleaned_ids] = True
    word_indexes = np.cumsum(is_word, dtype=np.int32) - 1

    # Raw token `i` expands to `table[starts[i] : starts[i] + sizes[i]]`.
    table = np.concatenate((word_indexes[:raw_token_count], word_indexes[cleaned_ids]))
    sizes, starts = np.ones(raw_token_count, np.int32), np.arange(raw_token_count, dtype=np.int32)
    sizes[unclean_ids] = list(map(len, cleaned))
    starts[unclean_ids] = raw_token_count + np.cumsum(sizes[unclean_ids]) - sizes[unclean_ids]
    output_counts = sizes[occurrences]
    output_offsets = np.zeros(len(output_counts) + 1, np.int32)
    np.cumsum(output_counts, out=output_offsets[1:])
    table_indexes = np.repeat(starts[occurrences] - output_offsets[:-1], output_counts)
    table_indexes += np.arange(output_offsets[-1], dtype=np.int32)
    lengths = np.diff(output_offsets[np.cumsum([0, *token_counts])]).astype(np.int64)
    return PackedPosts(list(compress(token_ids, is_word.tolist())), table[table_indexes], lengths)


def _index_raw_tokens(texts: Iterable[str], token_ids: dict[str, int]) -> tuple[IntArray, list[int]]:
    """Return the ID of each raw token in `texts`, concatenated, and the token count of each text.

    `token_ids` must assign an ID to a missing key on lookup.
    """
    occurrences, token_counts = [np.empty(0, np.int32)], list[int]()
    for chunk in batched(texts, _CHUNK_SIZE, strict=False):
        split_texts = list(map(str.split, strip_spans(chunk)))
        token_counts += map(len, split_texts)
        if raw_tokens := list(chain.from_iterable(split_texts)):
            occurrences.append(np.array(itemgetter(*raw_tokens)(token_ids), np.int32, ndmin=1))
    return np.concatenate(occurrences), token_counts


def clean_posts(texts: Iterable[str]) -> tuple[NDArray[np.bool_], PackedPosts]:
    """Tokenize `texts`. Return a mask of those that have words after cleaning, and those posts only."""
    posts = tokenize_posts(texts)
    is_nonempty = posts.lengths > 0
    return is_nonempty, posts.select_posts(is_nonempty)


def pack_token_lists(token_lists: Sequence[Sequence[str]]) -> PackedPosts:
    """Return a post for each of `token_lists`, without cleaning."""
    words, tokens = index_distinct(chain.from_iterable(token_lists))
    return PackedPosts(words, tokens, np.fromiter(map(len, token_lists), np.int64))


def sort_distinct(values: IntArray) -> Int64Array:
    """Return `np.unique(values)` ten times as fast: with `return_counts` it sorts instead of hashing."""
    return np.unique(values, return_counts=True)[0].astype(np.int64, copy=False)


def index_distinct[T](values: Iterable[T]) -> tuple[list[T], Int64Array]:
    """Return the distinct `values` in order of first occurrence, and each value's index in that list."""
    index_by_value: defaultdict[T, int] = defaultdict(count().__next__)
    indexes = np.fromiter(map(index_by_value.__getitem__, values), np.int64)
    return list(index_by_value), indexes
