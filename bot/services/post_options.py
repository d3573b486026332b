"""Parse the mode, length and opening of `!tweet`, for Discord and the terminal chat."""

import re
from dataclasses import replace

from bot.services.arguments import ParsedArguments, extract_option
from markov.errors import MarkovError
from markov.generation.request import (
    CLASSIC_STATE_SIZE,
    LONG_WORD_COUNTS,
    SHORT_WORD_COUNTS,
    WILD_STATE_SIZE,
    PostRequest,
)
from markov.generation.topics import parse_topic
from markov.queries.voices import Voice, VoiceKind

STATE_SIZE_BY_MODE = {"default": None, "classic": CLASSIC_STATE_SIZE, "wild": WILD_STATE_SIZE}
WORD_COUNTS_BY_LENGTH = {"any": None, "short": SHORT_WORD_COUNTS, "long": LONG_WORD_COUNTS}

_KEYWORD_PATTERN = re.compile(
    r"^(classic|wild|short|long)(?!\S)"
    r"|(?<!\S)(?<!\ba )(?<!\bas |\bby )(?<!\bthe )(?<!\bfrom: )(?<!\bauthor: )(classic|wild|short|long)$",
    re.IGNORECASE,
)
# In an opening, `about` is an ordinary word.
_TOPIC_START_PATTERN = re.compile(r"(?<!\S)about\s(?!.*(?:\.\.\.|…))", re.IGNORECASE)
_OPENING_PATTERN = re.compile(r'["“]?(.*?\S)\s*+(?:(?<!\.)\.{3,}+|…)["”]?', re.DOTALL)


def extract_post_options(text: str, mode: str = "default", length: str = "any") -> tuple[PostRequest, str]:
    """Return a request with the mode and length that `text` selects, and `text` without the selectors.

    A selector is `mode:wild` or `length:short`, or the bare value as the first or last word before any
    `about`, unless it follows an article or a word that introduces a name. `mode` and `length` are the
    defaults. An unknown value raises `MarkovError`.
    """
    modes, text = extract_option("mode", text)
    lengths, text = extract_option("length", text)
    topic_offset = about.start() if (about := _TOPIC_START_PATTERN.search(text)) else len(text)
    text, topic = text[:topic_offset].strip(), text[topic_offset:]
    for _ in range(2):
        if match := _KEYWORD_PATTERN.search(text):
            keyword = match[0].lower()
            values = modes if keyword in STATE_SIZE_BY_MODE else lengths
            if not values:
                values.append(keyword)
                text = _KEYWORD_PATTERN.sub("", text, count=1).strip()
    try:
        state_size = STATE_SIZE_BY_MODE[[mode, *modes][-1].lower()]
        word_counts = WORD_COUNTS_BY_LENGTH[[length, *lengths][-1].lower()]
    except KeyError:
        raise MarkovError("The modes are `classic` and `wild`, and the lengths `short` and `long`.") from None
    return PostRequest(state_size=state_size, word_counts=word_counts), f"{text} {topic}".strip()


def apply_arguments(request: PostRequest, arguments: ParsedArguments) -> PostRequest:
    """Return `request` with the voices of `arguments`. Its text is the opening if it ends in an ellipsis, and
    otherwise the topic.
    """
    if match := _OPENING_PATTERN.fullmatch(arguments.text):
        return replace(request, voices=arguments.voices, start=match[1])
    return replace(request, voices=arguments.voices, topic=parse_topic(arguments.text))


def check_opening_voices(request: PostRequest, requester_id: int) -> None:
    """Raise `MarkovError` if `request` would put its opening into the voice of another person."""
    others = {voice for voice in request.voices if voice.kind in (VoiceKind.MEMBER, VoiceKind.AUTHOR)}
    if request.start and others - {Voice(VoiceKind.MEMBER, requester_id)}:
        raise MarkovError(
            "I won't put words in somebody else's mouth. An opening works for you (`!tweet me I just...`), "
            'for the server or for an archive. Put one with a name in quotes: `!tweet "like Ann said..."`.'
        )
