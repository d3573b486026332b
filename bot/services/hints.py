"""The command or option that resolves each kind of error, in chat syntax and in CLI syntax."""

from collections.abc import Callable, Sequence
from typing import Literal

from bot.services.arguments import ParsedArguments
from markov.errors import (
    ArchiveEncodingError,
    ChooseFieldError,
    NothingLearnedError,
    NothingNewError,
    NotProseError,
    UnknownArchiveError,
)
from markov.queries.names import UnknownNameError
from markov.queries.voices import OnlyOnRequestError

type Syntax = Literal["chat", "cli"]
"""`chat` is the prefix command syntax of both Discord and terminal chat."""

_MAX_NAME_LENGTH = 80
_IMPORT_HINTS = ("Teach me with `!feed FILE`.", "Teach me with `markov-bot feed FILE`.")
# Error type -> (hint in chat syntax, hint in CLI syntax).
_HINTS: dict[type[BaseException], tuple[str, str]] = {
    NothingLearnedError: _IMPORT_HINTS,
    NothingNewError: _IMPORT_HINTS,
    OnlyOnRequestError: ("Use `from:NAME`.", "Use --from NAME."),
    UnknownArchiveError: ("`!archives` lists them.", "`markov-bot archives` lists them."),
    UnknownNameError: (
        "Use the name of someone who has chatted here, or of one of the `!archives`.",
        "Use the name of one of the `markov-bot archives`, or of an author in one.",
    ),
    NotProseError: ("To learn it as it is, add `insist:yes`.", "To learn it as it is, add --insist."),
    ArchiveEncodingError: (
        "Or name its encoding, as in `!feed encoding:utf-8`.",
        "Or name its encoding, as in `feed --encoding utf-8`.",
    ),
    ChooseFieldError: ("Name it with `field:NAME`.", "Name it with --field NAME."),
}


def format_error_hint(error: BaseException, syntax: Syntax, escape: Callable[[str], str] = str) -> str:
    """Return a sentence to append to the message of `error`, with a leading space, or "" if there is none.

    `escape` is applied to suggested names.
    """
    if isinstance(error, UnknownNameError) and error.suggestions:
        return f" {_format_suggestions(error.suggestions, escape)}"
    for error_type, (chat_hint, cli_hint) in _HINTS.items():
        if isinstance(error, error_type):
            return f" {cli_hint if syntax == 'cli' else chat_hint}"
    return ""


def format_name_hint(arguments: ParsedArguments, escape: Callable[[str], str] = str) -> str:
    """Return how to get the other reading of a word that can be a name or a topic, or "" if there is none.

    `escape` is applied to suggested names. The input is never echoed.
    """
    if arguments.suggestions:
        return f"{_format_suggestions(arguments.suggestions, escape)} Use `as NAME` for their voice."
    return "Meant it as a topic? Put `about` before the name." if arguments.has_bare_name else ""


def _format_suggestions(names: Sequence[str], escape: Callable[[str], str]) -> str:
    return f"Did you mean {' or '.join(escape(name[:_MAX_NAME_LENGTH]) for name in names)}?"
