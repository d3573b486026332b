"""Rank the words, phrases, emoji and first words of a voice in a sample of posts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import mode

import numpy as np
from numpy.typing import NDArray

from markov.storage import PostBatch, Snapshot
from markov.text.clean import CUSTOM_EMOJI
from markov.text.normalize import strip_punctuation
from markov.text.segment import join_words
from markov.text.tokenize import Int64Array, index_distinct, sort_distinct

_MIN_DOCUMENT_FREQUENCY = 3
"""A word or phrase is reported only if this many distinct posts contain it."""
_MIN_ODDS_RATIO = 2.5  # A term with a lower ratio is not reported, however significant it is.
_MAX_WORD_LENGTH = 24

# Variation selector, skin tones and flag tags.
_EMOJI_MODIFIERS = "[\ufe0f🏻-🏿\U000e0020-\U000e007f]{0,7}"
_PICTOGRAPH = f"[\u231a-\u23ff\u2600-\u27bf\u2b00-\u2b55\U0001f000-\U0001faff]{_EMOJI_MODIFIERS}"
_EMOJI = re.compile(
    rf"{CUSTOM_EMOJI.pattern}|[🇦-🇿]{{2}}|{_PICTOGRAPH}(?:\u200d{_PICTOGRAPH}){{0,3}}"
    r"|^(?:[:;=]['-]?[()DdPpOo3/]|[xX][dD]|\^_?\^|<3)$"
)


class TermSample:
    """The voice's sampled posts followed by the background posts, as flat arrays with one entry per word.

    `tokens` identifies the exact spelling, `terms` the word regardless of case and punctuation, and
    `post_indexes` the post. The term of a non-word, such as a number, is 0.
    """

    def __init__(self, snapshot: Snapshot, voice_posts: PostBatch, background_posts: PostBatch) -> None:
        lengths = np.concatenate((voice_posts.lengths, background_posts.lengths))
        posts = snapshot.words.decode_posts(
            np.concatenate((voice_posts.token_ids, background_posts.token_ids)), lengths
        )
        self._words, self.tokens = posts.words, posts.tokens
        self._stripped_words = [_strip_word(word) for word in posts.words]
        _, terms = index_distinct(["", *map(str.casefold, self._stripped_words)])
        self.terms = terms[1:][posts.tokens]
        self._vocabulary_size = int(terms.max()) + 1
        self.post_indexes = np.repeat(np.arange(len(lengths)), lengths)
        self.voice_post_count, self.voice_word_count = len(voice_posts.lengths), len(voice_posts.token_ids)
        self._post_offsets = np.cumsum(lengths) - lengths
        self._term_counts = np.add.reduceat(self.terms > 0, self._post_offsets, dtype=np.int64)
        # Posts with the same term sequence share an ID, so that duplicates count once.
        packed_terms = self.terms[self.terms > 0].tobytes()
        bounds = [0, *(self._term_counts.cumsum() * self.terms.itemsize).tolist()]
        self._distinct_post_ids = index_distinct(packed_terms[start:end] for start, end in pairwise(bounds))[
            1
        ]

    def rank_words(self, has_background: bool) -> Iterator[str]:
        """Yield the voice's most distinctive words, or its frequent long words without a background."""
        positions = np.flatnonzero(self.terms)
        first_positions, voice_counts, background_counts = self._count_document_frequencies(
            self.terms[positions], positions
        )
        if has_background:
            scores = self._score_log_odds(voice_counts, background_counts)
        else:  # Favor long words: the most frequent words are short stop words.
            word_lengths = np.array(
                [len(self._stripped_words[token]) for token in self.tokens[first_positions]]
            )
            scores = (
                np.log(voice_counts)
                * np.minimum(word_lengths, 8)
                * (voice_counts < self.voice_post_count / 10 + _MIN_DOCUMENT_FREQUENCY)
            )
        return (
            self._decode_term(self.terms[first_positions[index]]) for index in _rank_positive_scores(scores)
        )

    def rank_phrases(self, has_background: bool) -> Iterator[str]:
        """Yield the voice's most distinctive bigrams and trigrams, best first.

        No two share a term or their first post, so that they cannot be combined into a quotation.
        """
        unpunctuated = np.array(list(map(str.endswith, self._words, self._stripped_words, strict=True)))
        starts_bigram = (
            (self.terms[:-1] > 0) & (self.terms[1:] > 0) & (self.post_indexes[:-1] == self.post_indexes[1:])
        )
        starts_bigram &= unpunctuated[self.tokens[:-1]]
        candidates: list[tuple[float, int, int]] = []
        for length, starts in ((2, starts_bigram), (3, starts_bigram[:-1] & starts_bigram[1:])):
            positions = np.flatnonzero(starts)
            keys = np.zeros(len(positions), np.int64)
            for offset in range(length):
                keys = keys * self._vocabulary_size + self.terms[positions + offset]
            # Exclude n-grams that also occur as a complete post: reporting one would quote it.
            is_partial = ~np.isin(keys, keys[self._term_counts[self.post_indexes[positions]] == length])
            first_positions, voice_counts, background_counts = self._count_document_frequencies(
                keys[is_partial], positions[is_partial]
            )
            scores = (
                self._score_log_odds(voice_counts, background_counts)
                if has_background
                else self._score_cohesion(first_positions, voice_counts, length)
            )
            candidates += (
                (scores[index] * (1 + length / 4), first_positions[index], length)
                for index in _rank_positive_scores(scores)[:200]
            )
        used_terms: set[int] = set()
        used_posts: set[int] = set()
        for _, position, length in sorted(candidates, reverse=True):
            terms = self.terms[position : position + length].tolist()
            if (
                used_terms.isdisjoint(terms)
                and len(set(terms)) > 1
                and self.post_indexes[position] not in used_posts
            ):
                used_posts.add(int(self.post_indexes[position]))
                used_terms.update(terms)
                yield join_words([self._decode_term(term) for term in terms])

    def rank_emoji(self) -> Iterator[str]:
        """Yield the emoji in at least two of the voice's posts, by descending post count.

        Variants such as `xd` and `xD` count as one, and the most frequent is yielded.
        """
        tokens = self.tokens[: self.voice_word_count]
        emoji_by_token = {
            token: matches
            for token in sort_distinct(tokens).tolist()
            if self._words[token] != self._stripped_words[token]
            and (matches := [match[0] for match in _EMOJI.finditer(self._words[token])])
        }
        positions = np.flatnonzero(np.isin(tokens, list(emoji_by_token)))
        # Normalized emoji -> post index -> the variant in that post.
        variants: defaultdict[str, dict[int, str]] = defaultdict(dict)
        for position in positions:
            for emoji in emoji_by_token[int(tokens[position])]:
                variants[emoji.lower().replace("\ufe0f", "")][int(self.post_indexes[position])] = emoji
        ranked = sorted(variants.values(), key=len, reverse=True)
        return (mode(by_post.values()) for by_post in ranked if len(by_post) > 1)

    def rank_openers(self, limit: int, has_background: bool) -> dict[str, float]:
        """Map the voice's `limit` most distinctive first words to the fraction of posts that each starts.

        Without a background, they are the most frequent ones.
        """
        positions = self._post_offsets[(self.terms[self._post_offsets] > 0) & (self._term_counts > 1)]
        first_positions, voice_counts, background_counts = self._count_document_frequencies(
            self.terms[positions], positions
        )
        totals = (self.voice_post_count, len(self._post_offsets) - self.voice_post_count)
        scores = (
            self._score_log_odds(voice_counts, background_counts, totals) if has_background else voice_counts
        )
        return {
            self._decode_term(self.terms[first_positions[index]]): float(
                voice_counts[index] / self.voice_post_count
            )
            for index in _rank_positive_scores(scores)[:limit]
        }

    def _count_document_frequencies(
        self, keys: Int64Array, positions: Int64Array
    ) -> tuple[Int64Array, Int64Array, Int64Array]:
        """Return each distinct key's first position, voice post count and background post count.

        `keys[i]` occurs at `positions[i]`. Keys in fewer than `_MIN_DOCUMENT_FREQUENCY` of the voice's posts
        are omitted.
        """
        distinct_keys, first_indexes, key_indexes = np.unique(keys, return_index=True, return_inverse=True)

        def count_posts(mask: NDArray[np.bool_]) -> Int64Array:
            pairs = sort_distinct(
                self._distinct_post_ids[self.post_indexes[positions[mask]]] * len(distinct_keys)
                + key_indexes[mask]
            )
            return np.bincount(pairs % max(1, len(distinct_keys)), minlength=len(distinct_keys))

        voice_counts = count_posts(positions < self.voice_word_count)
        background_counts = count_posts(positions >= self.voice_word_count)
        is_frequent = voice_counts >= _MIN_DOCUMENT_FREQUENCY
        return (
            positions[first_indexes[is_frequent]],
            voice_counts[is_frequent],
            background_counts[is_frequent],
        )

    def _score_log_odds(
        self, voice_counts: Int64Array, background_counts: Int64Array, totals: tuple[int, int] | None = None
    ) -> NDArray[np.float64]:
        """Return the log-odds ratio minus its standard error, weighted by log frequency.

        `totals` are the sizes of the voice and the background, by default in words. The score is 0 where the
        odds ratio is below `_MIN_ODDS_RATIO`.
        """
        voice_total, background_total = totals or (
            self.voice_word_count,
            len(self.terms) - self.voice_word_count,
        )
        # Add-one smoothing keeps the ratio finite for a term that is absent from the background.
        log_odds = np.log(voice_counts / (voice_total - voice_counts + 1)) - np.log(
            (background_counts + 1) / (background_total - background_counts + 1)
        )
        scores: NDArray[np.float64] = (
            log_odds - np.sqrt(1 / voice_counts + 1 / (background_counts + 1))
        ) * np.log(voice_counts)
        scores[log_odds < np.log(_MIN_ODDS_RATIO)] = 0
        return scores

    def _score_cohesion(
        self, first_positions: Int64Array, voice_counts: Int64Array, length: int
    ) -> NDArray[np.float64]:
        """Return each n-gram's count divided by that of its most frequent term, weighted by log frequency."""
        frequencies = np.bincount(self.terms)
        max_frequencies = np.max(
            [frequencies[self.terms[first_positions + offset]] for offset in range(length)], axis=0
        )
        return np.asarray(np.log(voice_counts) * (voice_counts / max_frequencies))

    def _decode_term(self, term: int) -> str:
        """Return the voice's most frequent spelling of `term`, without punctuation."""
        tokens = self.tokens[: self.voice_word_count][self.terms[: self.voice_word_count] == term]
        return self._stripped_words[int(np.bincount(tokens).argmax())]


def _strip_word(word: str) -> str:
    """Return `word` without punctuation, or "" for a placeholder, number, emoji or overlong word."""
    if word.isalpha() and word.lower() != "xd":
        return word if len(word) <= _MAX_WORD_LENGTH else ""
    if "@" in word or "<" in word or _EMOJI.fullmatch(word):
        return ""
    stripped = strip_punctuation(word)
    return stripped if len(stripped) <= _MAX_WORD_LENGTH and any(map(str.isalpha, stripped)) else ""


def _rank_positive_scores(scores: NDArray[np.float64] | Int64Array) -> list[int]:
    """Return the indexes of the positive `scores`, highest score first."""
    order: list[int] = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)].tolist()
    return order
