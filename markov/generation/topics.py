"""Resolve a typed topic to learned words, and sample the posts that contain them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from string import ascii_lowercase
from typing import Self

from markov.storage import Corpus, Phrase, PostBatch, Snapshot, Term
from markov.text.normalize import compute_base_key, normalize_text
from markov.text.tokenize import tokenize_text

MAX_PHRASE_LENGTH = 6
_MAX_TOPIC_WORD_COUNT = 40
_MAX_SPELLING_COUNT = 48
_MAX_TOPIC_POST_COUNT = 400
_MAX_KEYWORD_COUNT = 2
# Shorter words are too like each other to tell which was meant, and longer ones are no words.
_CORRECTED_LENGTHS = range(4, 25)
_MIN_SUBSTITUTION_LENGTH = 6


@dataclass(frozen=True, slots=True)
class Topic:
    base_keys: tuple[int, ...]
    phrase: Phrase
    """Its words, in every spelling that is not blocked."""
    posts: Mapping[Corpus, PostBatch]
    """A uniform sample of each voice's posts that contain it."""


class _KeyWithText(int):
    """A base key with the text that was typed, for correcting typos. A button stores only the number."""

    text: str

    @classmethod
    def from_word(cls, word: str) -> Self:
        base_key = cls(compute_base_key(word))
        base_key.text = normalize_text(word).strip(".,!?:;()")
        return base_key


def parse_topic(text: str) -> tuple[int, ...]:
    """Return the base keys of the words of `text`, for `PostRequest.topic`."""
    return tuple(map(_KeyWithText.from_word, tokenize_text(text[:600])[:_MAX_TOPIC_WORD_COUNT]))


def is_stop_word(frequency: int, total_word_count: int) -> bool:
    """Return whether `frequency` occurrences in `total_word_count` words are as many as those of "with"."""
    return frequency > 6 + total_word_count / 800


def iter_topics(snapshot: Snapshot, corpora: Sequence[Corpus], base_keys: tuple[int, ...]) -> Iterator[Topic]:
    """Yield topics for `base_keys`, best first: the whole phrase, its keywords, then corrections of those."""

    def find_topics(keys: Iterable[int]) -> Iterator[Topic]:
        return filter(None, (_find_topic(snapshot, corpora, [key]) for key in keys))

    if not base_keys:
        return
    if len(base_keys) <= MAX_PHRASE_LENGTH and (topic := _find_topic(snapshot, corpora, base_keys)):
        yield topic
    frequencies = snapshot.words.count_occurrences(base_keys)
    total_word_count = sum(source.word_count for source in snapshot.sources)
    distinct_keys = list(dict.fromkeys(base_keys))
    keywords = [key for key in distinct_keys if not is_stop_word(frequencies.get(key, 0), total_word_count)]
    # In a small store many words are rare by chance, so longer ones are preferred.
    keywords = sorted(
        keywords or distinct_keys,
        key=lambda key: frequencies.get(key, 0) / (1 + len(_get_key_text(key))) ** 3,
    )
    if len(base_keys) > 1:
        yield from islice(find_topics(key for key in keywords if key in frequencies), _MAX_KEYWORD_COUNT)
    for key in keywords[:_MAX_KEYWORD_COUNT]:
        if snapshot.blocklist.matches_text(text := _get_key_text(key)):
            continue  # A blocked word must not return as its misspelling.
        for corrections in _iter_corrections(text):
            known = Counter(snapshot.words.count_occurrences(set(map(compute_base_key, corrections)) - {key}))
            yield from islice(find_topics(key for key, _ in known.most_common(_MAX_KEYWORD_COUNT)), 1)


def _get_key_text(key: int) -> str:
    return key.text if isinstance(key, _KeyWithText) else ""


def find_any_word_topic(
    snapshot: Snapshot, corpora: Sequence[Corpus], base_keys: Sequence[int]
) -> Topic | None:
    """Return a topic that each of `base_keys` matches, or None if no post of `corpora` contains one."""
    return _sample_topic(corpora, base_keys, [_make_term(snapshot, base_keys)])


def _find_topic(snapshot: Snapshot, corpora: Sequence[Corpus], base_keys: Sequence[int]) -> Topic | None:
    """Return the topic of `base_keys`, or None if no post of `corpora` contains them in a row."""
    return _sample_topic(corpora, base_keys, [_make_term(snapshot, [key]) for key in base_keys])


def _make_term(snapshot: Snapshot, base_keys: Iterable[int]) -> Term:
    """Return a term that matches the most frequent unblocked spellings of each of `base_keys`."""
    return snapshot.words.get_term(
        token_id
        for key in base_keys
        for token_id, text in snapshot.words.list_spellings(key)[:_MAX_SPELLING_COUNT]
        if not snapshot.blocklist.matches_text(text)
    )


def _sample_topic(corpora: Sequence[Corpus], base_keys: Sequence[int], phrase: Phrase) -> Topic | None:
    posts = {corpus: corpus.find_posts(phrase, _MAX_TOPIC_POST_COUNT) for corpus in corpora}
    return Topic(tuple(map(int, base_keys)), phrase, posts) if any(posts.values()) else None


def _iter_corrections(word: str) -> Iterator[list[str]]:
    """Yield groups of corrections for `word`: plural or singular, transpositions, one-letter edits."""
    if len(word) not in _CORRECTED_LENGTHS:
        return
    yield [word + "s", word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)]
    splits = [(word[:index], word[index:]) for index in range(1, len(word) + 1)]
    yield [left + right[1::-1] + right[2:] for left, right in splits]
    # A shorter word with one letter changed is usually another word: horse and house.
    if len(word) >= _MIN_SUBSTITUTION_LENGTH:
        # Outside the Latin alphabet, the neighbours of the word's own letters stand in for its script.
        near = {chr(ord(letter) + step) for letter in word if letter.isalpha() for step in range(-16, 17)}
        letters = ascii_lowercase if word.isascii() else sorted(filter(str.isalpha, near))[:64]
        yield [
            left + inserted + right[removed_count:]
            for left, right in splits
            for inserted in ("", *letters)
            for removed_count in (0, 1)
        ]
