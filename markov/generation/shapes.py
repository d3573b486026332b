"""Classify a word by its case and punctuation, which needs no knowledge of its language."""

import re

from markov.text.syntax import ends_sentence

SHAPE_BIT_COUNT = 10
CLASSIFIED, CAPITAL, NUMBER, COMMA, PAUSE, SENTENCE_END, QUESTION, EXPRESSIVE, IRREGULAR, NON_TERMINAL = (
    1 << bit for bit in range(SHAPE_BIT_COUNT)
)

_COMMAS = tuple(",、，،")
_PAUSES = (*_COMMAS, *".!?;:…。！？；：؟।")
_NON_TERMINAL_MARKS = (*_COMMAS, *":;-–—&/…", "..")
_IS_PLAIN = re.compile(r"[^\d!-&(-,./:-@\[-`{-~]+[.,!?]*").fullmatch
_IS_EMOTICON = re.compile(
    r"[:;=]-?[()DPp3/|O]+|[xX][dD]+|<?a?:\w+:\d*>?|[\u2600-\u27bf\U0001f000-\U0001faff].*"
).fullmatch


def classify_word(word: str) -> int:
    """Return the shape bits of `word`."""
    bits = CLASSIFIED | CAPITAL * word[0].isupper()
    if word.isalpha() and word[0] not in "xX":
        return bits
    if _IS_EMOTICON(word):
        return CLASSIFIED | PAUSE | EXPRESSIVE
    bits |= IRREGULAR * (not _IS_PLAIN(word)) | NUMBER * word[0].isdigit()
    if word[-1].isalnum():
        return bits
    return (
        bits
        | COMMA * word.endswith(_COMMAS)
        | PAUSE * word.endswith(_PAUSES)
        | SENTENCE_END * ends_sentence(word)
        | QUESTION * word.rstrip("!").endswith(("?", "？", "؟"))
        | EXPRESSIVE * word.endswith(("!", "！"))
        | NON_TERMINAL * word.endswith(_NON_TERMINAL_MARKS)
    )
