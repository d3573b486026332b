"""The parser for the text after a prefix command: voices, `key:value` options and free text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from markov.generation.explain import list_successors
from markov.queries.names import ARTICLES, MemberNames, NameResolver, UnknownNameError
from markov.queries.voices import MAX_VOICE_COUNT, Audience, Voice, VoiceKind
from markov.storage import Snapshot
from markov.text.clean import CUSTOM_EMOJI

_MENTION_PATTERN = re.compile(r"<(@!?|#)([0-9]{1,19})>")
_TOKEN_PATTERN = re.compile(
    r"""
      <(?:@!?|\#)[0-9]{1,19}>                          # A mention,
    | (?:(?:from|author):\ ?|@)?["“][^"”]{1,100}["”]   # something in quotes,
    | (?:from|author):\ ?\S+                           # a keyed name,
    | (?:(?!<[@\#]!?[0-9])\S)+ | \S                    # or a word.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_KEYED_NAME_PATTERN = re.compile(r"(from|author): ?(.+)", re.I | re.S)
_NAME_CANDIDATE_PATTERN = re.compile(
    r"""
    (?: (?<!\S)(?:(?:as|like|by|from|vs\.?|versus|and|with|[&+x×])\s+|(?:from|author):\ ?|@)
      | ,\s+
      | (?<!\S)(?=\S+\s+(?:vs|versus|and|[&+x×])[\s.]) )
    (?=@?["“]?([^\s"”<,]+))
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A first word that `_consume_speaker` could accept: before a list, or before at most one word of topic.
_BARE_NAME_PATTERN = re.compile(
    r"(?!(?:about|as|by|from|like|me)\b)(\w++)(?!.*(?:\.\.\.|…))(?:[,+]|\S*+(?:\s+\S+)?(?:$|\s+about\s))",
    re.IGNORECASE,
)
_VERSUS_WORDS = frozenset({"vs", "versus"})
_MASHUP_WORDS = _VERSUS_WORDS | {"and", "&", "+", "x", "×"}
_CONJUNCTIONS = _MASHUP_WORDS | {"with", ""}
_NAME_PREPOSITIONS = frozenset({"as", "like", "by", "from"})
_WORDS_BEFORE_VERB_LIKE = frozenset({"i", "you", "u", "we", "they", "don't", "dont", "really"})
_MAX_NAME_WORD_COUNT = 4
_MAX_TOKEN_COUNT = 60  # Implicit names are resolved only within this many tokens, to bound the lookups.
_MAX_SUGGESTED_TOKEN_COUNT = 3  # A longer text is a sentence, whose words get no name suggestions.

WHOLE_GUILD_KEYWORDS = frozenset({"server", "everyone", "@everyone"})
"""The arguments of `!profile` that select all accessible posts."""


@dataclass(frozen=True, slots=True)
class ParsedArguments:
    """The `voices` that a command names, in order, and the `text` that remains without them."""

    voices: tuple[Voice, ...]
    text: str
    has_bare_name: bool = False
    """A word that could also be a topic was parsed as a speaker's name."""
    suggestions: Sequence[str] = ()
    """The names of speakers that `text` may have been meant as."""


@dataclass(frozen=True, slots=True)
class Grammar:
    """The parser options of one command."""

    bare_name_count: int = 0
    """The number of leading names that need no `as` or `@`."""
    is_free_text: bool = False
    """The text can be any sentence, so `me` or `like NAME` is a voice only if no other text remains."""
    has_topic: bool = False
    """The text is an opening that ends in an ellipsis, or a topic, which speakers' names can precede."""


@dataclass(frozen=True, slots=True)
class NameContext:
    """Name data that the store lacks: the voice that `me` resolves to, and the guild's member names."""

    requester: Voice | None = None
    members: MemberNames = field(default_factory=dict)
    selections: Mapping[str, Voice] = field(default_factory=dict)
    """The voice that the requester selected for each ambiguous name."""


def extract_option(key: str, text: str) -> tuple[list[str], str]:
    """Return the values of all `key:value` and `key:"two words"` options, and `text` without them."""
    pattern = re.compile(rf'(?<!\S){key}: ?(?:["“]([^"”]*)["”]|(\S+))', re.IGNORECASE)
    return [quoted or bare for quoted, bare in pattern.findall(text)], pattern.sub("", text).strip()


def extract_mentions(text: str) -> tuple[list[Voice], str]:
    """Return the voices of all member and channel mentions, and `text` without the mentions."""
    mentions = [(sigil, int(key)) for sigil, key in _MENTION_PATTERN.findall(text) if int(key) < 2**63]
    voices = [Voice(VoiceKind.CHANNEL if sigil == "#" else VoiceKind.MEMBER, key) for sigil, key in mentions]
    return voices, _MENTION_PATTERN.sub("", text).strip()


def strip_custom_emoji(text: str) -> str:
    """Remove custom emoji from `text`, so that their names are not counted as letters."""
    return CUSTOM_EMOJI.sub("", text)


def find_name_candidates(text: str, grammar: Grammar) -> list[str]:
    """Return the words that can start a member name. If there are none, no member lookup is needed."""
    bare = [word.strip('@"“”,') for word in extract_mentions(text)[1].split()[: 2 * grammar.bare_name_count]]
    if grammar.has_topic and not bare and (match := _BARE_NAME_PATTERN.match(text)):
        bare = [match[1]]
    return list(dict.fromkeys([*filter(None, bare), *_NAME_CANDIDATE_PATTERN.findall(text)]))


def parse_voices(
    snapshot: Snapshot, text: str, grammar: Grammar, audience: Audience | None, name_context: NameContext
) -> ParsedArguments:
    """Split `text` into the voices that it names and the remaining text.

    Only names accessible to `audience` resolve. Raises `UnknownNameError` if a required name is unknown.
    For `grammar.is_free_text`, text that is more than a list of names is parsed for explicit voices only.
    """

    def parse_text(*, allow_implicit: bool) -> ParsedArguments:
        parser = _VoiceParser(snapshot, text, grammar, audience, name_context)
        return parser.parse_tokens(allow_implicit=allow_implicit)

    if grammar.is_free_text and len(_TOKEN_PATTERN.findall(text)) > _MAX_TOKEN_COUNT:
        return parse_text(allow_implicit=False)
    try:
        arguments = parse_text(allow_implicit=True)
    except UnknownNameError:
        if not grammar.is_free_text or len(text.split()) <= 3:
            raise
    else:
        if not (grammar.is_free_text and arguments.text):
            return arguments
    return parse_text(allow_implicit=False)


class _VoiceParser:
    """A single-use, left-to-right parser.

    Each `_consume_` method appends the voice that starts at token `index` and returns the number of tokens
    that it consumed, or 0 if no voice starts there.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        text: str,
        grammar: Grammar,
        audience: Audience | None,
        name_context: NameContext,
    ) -> None:
        self._snapshot, self._audience, self._name_context = snapshot, audience, name_context
        self._text, self._grammar = text, grammar
        self._resolver = NameResolver(snapshot, audience, name_context.members)
        self._tokens: list[str] = _TOKEN_PATTERN.findall(text)
        self._voices: list[Voice] = []
        self._remaining_tokens: list[str] = []
        self._has_bare_name = False
        # The number of tokens up to the ellipsis of an opening, or 0 without one.
        self._opening_length = grammar.has_topic * max(
            (count for count, token in enumerate(self._tokens, 1) if token.endswith(("...", "…"))), default=0
        )

    def parse_tokens(self, *, allow_implicit: bool) -> ParsedArguments:
        """Parse all tokens. `allow_implicit` enables forms that can also be ordinary text, as `as ann`."""
        # An autocompleted name can contain anything, such as `Ann & Bob` or `🔥 Cy 🔥`.
        if self._grammar.bare_name_count == 1 and (voice := self._find_voice(self._text.strip(), exact=True)):
            return ParsedArguments((voice,), "")
        if self._grammar.has_topic and self._tokens:
            names = re.split(r"[+,](?=\w)", self._tokens[0], maxsplit=MAX_VOICE_COUNT)
            if len(names) > 1 and all(map(self._is_name, names)):
                self._tokens[:1] = [token for name in names for token in ("+", name)][1:]
        index, after_voice = 0, False
        while index < len(self._tokens):
            token_count = self._consume_explicit(index) or (
                allow_implicit and index < _MAX_TOKEN_COUNT and self._consume_implicit(index, after_voice)
            )
            if not token_count:
                self._remaining_tokens.append(self._tokens[index])
            index, after_voice = index + (token_count or 1), bool(token_count)
        tokens = self._remaining_tokens
        has_about = (
            allow_implicit and not self._opening_length and len(tokens) > 1 and tokens[0].lower() == "about"
        )
        return ParsedArguments(
            tuple(self._voices),
            " ".join(tokens[has_about:]) if self._voices or has_about else self._text.strip(),
            self._has_bare_name and not has_about,
            self._suggest_speakers()
            if self._grammar.has_topic and not (has_about or self._opening_length)
            else (),
        )

    def _suggest_speakers(self) -> list[str]:
        """Return the speakers that an unlearned word of the topic resembles, or else its first word names."""
        words = [word for word in self._remaining_tokens if word[0].isalnum()]
        if not 0 < len(words) <= _MAX_SUGGESTED_TOKEN_COUNT:
            return []
        unlearned_words = [
            word for word in words if not (self._find_learned_word(word) or self._is_name(word))
        ]
        names = [name for word in unlearned_words for name in self._resolver.suggest_names(word)]
        # After a voice, as in `as ann bob`, a correctly spelled word is a deliberate topic.
        if not names and len(self._voices) == self._grammar.bare_name_count:
            names = self._resolver.suggest_names(words[0], allow_typos=False)
        return list(filter(self._resolver.is_speaker, dict.fromkeys(names)))

    def _consume_explicit(self, index: int) -> int:
        """Consume a mention, `from:NAME` or `author:NAME`."""
        token = self._tokens[index]
        if _MENTION_PATTERN.fullmatch(token):
            self._voices += extract_mentions(token)[0]
            return 1
        if keyed := _KEYED_NAME_PATTERN.fullmatch(token):
            preferred_kind = VoiceKind.ARCHIVE if keyed[1].lower() == "from" else VoiceKind.AUTHOR
            return self._consume_name(
                index, first_word=keyed[2], preferred_kind=preferred_kind, required=True
            )
        return 0

    def _consume_implicit(self, index: int, after_voice: bool) -> int:
        """Consume a bare name, `me`, `@name`, or a name after a preposition or (if `after_voice`) `vs`."""
        word, remaining_count = self._get_word(index), len(self._tokens) - index - 1
        is_in_opening = index < self._opening_length
        if is_in_opening and (self._remaining_tokens or index == self._opening_length - 1):
            return 0
        is_leading = [word.lower() for word in self._remaining_tokens] in ([], ["about"])
        if after_voice and word in _CONJUNCTIONS and remaining_count:
            token_count = self._consume_explicit(index + 1) or self._consume_implicit(index + 1, False)
            token_count = token_count or self._consume_name(
                index + 1, exact=word not in _VERSUS_WORDS, required=word in _VERSUS_WORDS
            )
            return token_count and token_count + 1
        if word in _NAME_PREPOSITIONS and remaining_count:
            return self._consume_preposition(index, is_leading=is_leading)
        if len(self._voices) < self._grammar.bare_name_count and not self._remaining_tokens:
            return (
                1 if word in ("to", "with") and remaining_count else self._consume_name(index, required=True)
            )
        if word == "me" and is_leading:
            self._remaining_tokens.clear()
            return self._consume_name(index)
        if word.startswith("@") and len(word) > 1:
            return self._consume_name(index, required="@" not in self._find_learned_word(self._tokens[index]))
        if index and self._get_word(index - 1) == "about":
            return 0
        if voice := self._resolver.find_archive(word):
            self._voices.append(voice)
            return 1
        if is_in_opening:
            return 0
        if after_voice and self._tokens[index - 1].endswith(","):
            return self._consume_name(index, exact=True)
        # `ann vs bob` are voices, and `cats vs dogs` is a topic.
        if self._remaining_tokens:
            return 0
        if self._has_next_name(index + 1) and self._is_name(self._tokens[index]):
            return self._consume_name(index, exact=True)
        return self._consume_speaker(index) if self._grammar.has_topic else 0

    def _consume_speaker(self, index: int) -> int:
        """Consume the full name of a speaker, unless it starts a sentence, as in `will you marry me`.

        The name may be followed by one word, by `about`, or by another name.
        """
        for end in range(min(len(self._tokens), index + _MAX_NAME_WORD_COUNT), index, -1):
            words = self._tokens[index:end]
            name = " ".join(words).rstrip(",.!?")
            if words[0][0] in '"“' or not all(word[0].isalnum() for word in words[1:]):
                continue
            is_delimited = (
                len(self._tokens) - end <= 1
                or self._get_word(end) == "about"
                or self._has_next_name(end)
                or self._resolver.is_speaker(self._tokens[end])
            )
            if is_delimited and (
                voice := self._name_context.selections.get(name) or self._resolver.find_speaker(name)
            ):
                self._voices.append(voice)
                self._has_bare_name = not index or self._get_word(index - 1) not in _CONJUNCTIONS
                return end - index
        return 0

    def _has_next_name(self, index: int) -> bool:
        """Return whether token `index` is a mash-up word before a name, or a name after a comma."""
        if self._get_word(index) in _MASHUP_WORDS:
            index += 1
        elif not self._tokens[index - 1].endswith(","):
            return False
        return index < len(self._tokens) and self._is_name(self._tokens[index])

    def _consume_preposition(self, index: int, *, is_leading: bool) -> int:
        """Consume `as`, `like`, `by` or `from` and a name. `is_leading` means that no topic precedes it.

        `as ann` and `pizza like ann` name a voice. `as the mayor` and `I like pizza` are topics.
        """
        word, is_last = self._get_word(index), index + 2 == len(self._tokens)
        if (word == "like" and index and self._get_word(index - 1) in _WORDS_BEFORE_VERB_LIKE) or not (
            is_leading or word in ("as", "like")
        ):
            return 0
        is_standalone = (
            not self._remaining_tokens
            and word in ("as", "like")
            and self._get_word(index + 2) in ("about", *_CONJUNCTIONS)
        )
        allow_prefix = is_standalone or (
            word == "as" and (is_leading or is_last) and self._get_word(index + 1) not in ARTICLES
        )
        token_count = self._consume_explicit(index + 1) or self._consume_name(
            index + 1, exact=not allow_prefix, required=is_standalone
        )
        return token_count and token_count + 1

    def _consume_name(
        self,
        index: int,
        *,
        first_word: str = "",
        preferred_kind: VoiceKind | None = None,
        exact: bool = False,
        required: bool = False,
    ) -> int:
        """Consume the longest name that starts at `index`, with `first_word` replacing that token if given.

        A prefix of a name matches only as a single word, and not if `exact`. `preferred_kind` breaks ties
        between kinds of voice. If nothing matches and the name is `required`, raises `UnknownNameError`.
        """
        words = [first_word or self._tokens[index], *self._tokens[index + 1 : index + _MAX_NAME_WORD_COUNT]]
        for token_count in range(len(words), 0, -1):
            if token_count > 1 and not all(word[0].isalnum() for word in words[1:token_count]):
                continue
            if voice := self._find_voice(
                " ".join(words[:token_count]), preferred_kind, exact=exact or token_count > 1
            ):
                self._voices.append(voice)
                return token_count
        if required:
            raise UnknownNameError(self._resolver.suggest_names(words[0]))
        return 0

    def _find_voice(
        self, raw_name: str, preferred_kind: VoiceKind | None = None, *, exact: bool
    ) -> Voice | None:
        if raw_name.lower().rstrip(",.!?") == "me" and self._name_context.requester and not preferred_kind:
            return self._name_context.requester
        name = raw_name.strip('"“”')
        # An author may really be called `@ann` or `Ann!`, so the name is first tried unmodified.
        for spelling in dict.fromkeys((name, name.rstrip(",.!?").removeprefix("@").strip('"“”'))):
            if voice := self._name_context.selections.get(spelling) or self._resolver.find_voice(
                spelling, exact=True, preferred_kind=preferred_kind
            ):
                return voice
        return None if exact else self._resolver.find_voice(spelling, preferred_kind=preferred_kind)

    def _is_name(self, raw_name: str) -> bool:
        name = raw_name.rstrip(",.!?").removeprefix("@").strip('"“”')
        return (
            bool(_MENTION_PATTERN.fullmatch(raw_name))
            or name.lower() == "me"
            or self._resolver.has_name(name)
        )

    def _find_learned_word(self, word: str) -> str:
        """Return a spelling of `word` in accessible posts, or "". In tweets it can be a handle, as `@CNN`."""
        return (
            list_successors(self._snapshot, word, (), self._audience, limit=1, any_spelling=True).word or ""
        )

    def _get_word(self, index: int) -> str:
        """Return token `index` in lower case without trailing punctuation, or "" if it is out of range."""
        return self._tokens[index].lower().rstrip(",.!?") if index < len(self._tokens) else ""
