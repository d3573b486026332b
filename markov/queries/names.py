"""Resolve a user-supplied name to a member, author or archive that the audience can access."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Self

from markov.errors import MarkovError
from markov.queries.summary import get_scope_size
from markov.queries.voices import Audience, Voice, VoiceKind, get_accessible_sources, resolve_voices
from markov.storage import Snapshot
from markov.text.normalize import compute_name_key, normalize_text, sanitize_name
from markov.text.redact import mask_author_name

type MemberNames = Mapping[int, Sequence[str]]
"""The names of each member by user ID, display name first. The store has none; the front end does."""

_MIN_PREFIX_BYTES = 2  # Measured in UTF-8, so that one Chinese character is sufficient.
_MAX_MATCH_COUNT = 10
_MAX_SUGGESTION_COUNT = 3
_MIN_SPEAKER_POST_COUNT = 20
_LETTERS = re.compile(r"[^\W\d_]+")

ARTICLES = frozenset({"a", "an", "the"})
"""Words that never match as the first word of a name."""


@dataclass(frozen=True, slots=True)
class NameMatch:
    voice: Voice
    name: str


@dataclass(frozen=True, slots=True)
class _NormalizedName:
    """A name without case, accents or punctuation: `@Zoë Lee` equals `zoe-lee`."""

    full_name: str
    first_word: str
    """The first run of letters, ignoring any leading digits or symbols."""

    @classmethod
    def from_name(cls, name: str) -> Self:
        normalized = normalize_text(name)
        first_word = _LETTERS.search(normalized)
        return cls(
            "".join(filter(str.isalnum, normalized)) or normalized.strip(),
            first_word[0] if first_word else "",
        )


class UnknownNameError(MarkovError):
    """No accessible voice has the name. The message does not disclose whether an inaccessible one does.

    `suggestions` are similar names that are accessible and not blocked.
    """

    def __init__(self, suggestions: Sequence[str] = ()) -> None:
        super().__init__("I don't know that name here.")
        self.suggestions = suggestions


class AmbiguousNameError(MarkovError):
    """The name `query` matches more than one voice."""

    def __init__(self, query: str, matches: Sequence[NameMatch]) -> None:
        match_list = ", ".join(f"{match.name} ({match.voice.kind.name.lower()})" for match in matches)
        super().__init__(f"Which one do you mean? That name matches {match_list}.")
        self.query = query
        self.matches = matches


def find_voice(
    snapshot: Snapshot, name: str, audience: Audience | None, preferred_kind: VoiceKind | None = None
) -> Voice:
    """Return the author or archive that `name` matches, as `NameResolver.find_voice` does.

    Raises `UnknownNameError` if there is none.
    """
    resolver = NameResolver(snapshot, audience)
    if voice := resolver.find_voice(name, preferred_kind=preferred_kind):
        return voice
    raise UnknownNameError(resolver.suggest_names(name))


def list_member_ids(snapshot: Snapshot, audience: Audience | None) -> list[int]:
    """Return the IDs of members with posts that `audience` can access, by descending post count."""
    return snapshot.authors.list_user_ids(source.id for source in get_accessible_sources(snapshot, audience))


class NameResolver:
    """Looks up names among the members, authors and archives with posts that `audience` can access."""

    def __init__(
        self, snapshot: Snapshot, audience: Audience | None, member_names: MemberNames | None = None
    ) -> None:
        self._snapshot, self._audience = snapshot, audience
        self._names_by_member = member_names or {}
        sources = get_accessible_sources(snapshot, audience)
        self._source_ids = {source.id for source in sources}
        self._archive_names = sorted({source.archive for source in sources if source.archive})

    def find_voice(
        self, name: str, *, exact: bool = False, preferred_kind: VoiceKind | None = None
    ) -> Voice | None:
        """Return the voice that `name` matches, or None. Raise `AmbiguousNameError` for multiple matches.

        Tries the full name, then the first word, then a prefix unless `exact` is true. Among full-name
        matches, those of `preferred_kind` take precedence.
        """
        if not (query := _NormalizedName.from_name(name).full_name):
            return None
        matches = self._find_full_matches(name)
        matches = [match for match in matches if match.voice.kind is preferred_kind] or matches
        if not matches and len(query.encode(errors="replace")) >= _MIN_PREFIX_BYTES:
            if query not in ARTICLES and " " not in name:
                matches = self._find_matches(query, lambda candidate: candidate.first_word == query)
            if not matches and not exact:
                matches = self._find_matches(query, lambda candidate: candidate.full_name.startswith(query))
        return _select_match(name, matches)

    def find_speaker(self, name: str) -> Voice | None:
        """Like `find_voice`, but match only the full name of a speaker: a voice with enough posts to imitate.

        A visitor called Pizza who wrote twice therefore does not shadow the topic `pizza`.
        """
        return _select_match(name, self._find_speaker_matches(name))

    def is_speaker(self, name: str) -> bool:
        """Return whether `name` matches at least one voice as in `find_speaker`."""
        return bool(self._find_speaker_matches(name))

    def search_names(self, query: str, limit: int, *, include_archives: bool) -> list[str]:
        """Return up to `limit` unblocked names that contain `query`, for autocomplete.

        Names that start with `query` come first. Otherwise the order is members, archives and authors, with
        members and authors by descending post count. A member is listed under one of their names only.
        """
        normalized_query = normalize_text(query).strip().removeprefix("@")
        candidates = [
            (not normalized.startswith(normalized_query), group_index, name)
            for group_index, names in enumerate(
                self._list_name_groups(normalized_query, include_archives=include_archives)
            )
            for name in names
            if normalized_query in (normalized := normalize_text(name))
        ]
        name_by_group: dict[int, str] = {}
        for _, group_index, name in sorted(candidates, key=itemgetter(0)):
            if len(name_by_group) < limit and not self._snapshot.blocklist.matches_text(name):
                name_by_group.setdefault(group_index, name)
        return list(dict.fromkeys(name_by_group.values()))

    def suggest_names(self, name: str, *, allow_typos: bool = True) -> list[str]:
        """Return the unblocked names whose full form or first word is `name`, or near it if `allow_typos`."""
        query = _NormalizedName.from_name(name).full_name
        names_by_key: dict[str, str] = {}
        for candidate in chain.from_iterable(self._list_name_groups("" if allow_typos else query)):
            normalized = _NormalizedName.from_name(candidate)
            names_by_key.setdefault(normalized.full_name, candidate)
            if normalized.first_word not in ARTICLES:
                names_by_key.setdefault(normalized.first_word, candidate)
        names_by_key.pop("", None)
        # The cutoff allows one wrong character in a short name, and one in five in a long name.
        cutoff = min(0.8, 0.99 - 1 / max(3, len(query))) if allow_typos else 1
        keys = get_close_matches(query, names_by_key, _MAX_SUGGESTION_COUNT, cutoff)
        names = dict.fromkeys(names_by_key[key] for key in keys)
        return [sanitize_name(name) for name in names if not self._snapshot.blocklist.matches_text(name)]

    def has_name(self, name: str) -> bool:
        """Return whether `name` is the full name or the first word of at least one voice."""
        try:
            return self.find_voice(name, exact=True) is not None
        except AmbiguousNameError:
            return True

    def find_archive(self, name: str) -> Voice | None:
        """Return the archive named `name`, compared by `compute_name_key`, or None."""
        matches = (
            other for other in self._archive_names if compute_name_key(other) == compute_name_key(name)
        )
        return next(map(Voice.from_archive, matches), None)

    @cached_property
    def _member_names(self) -> list[tuple[int, _NormalizedName]]:
        return [
            (user_id, _NormalizedName.from_name(name))
            for user_id, names in self._names_by_member.items()
            for name in names
        ]

    def _list_name_groups(self, query: str, *, include_archives: bool = True) -> list[Sequence[str]]:
        """Return the names of each accessible member, archive and author, including blocked names.

        Authors whose name cannot contain `query` may be omitted.
        """
        return [
            *(names for user_id, names in self._names_by_member.items() if self._is_accessible(user_id)),
            *([name] for name in self._archive_names if include_archives),
            *([name] for name in self._snapshot.authors.list_names(self._source_ids, query)),
        ]

    def _is_accessible(self, user_id: int) -> bool:
        """Return whether the member `user_id` has a post in an accessible source."""
        contributions = self._snapshot.authors.find_contributions_by_user(user_id)
        return any(contribution.source_id in self._source_ids for contribution in contributions)

    def _find_full_matches(self, name: str) -> list[NameMatch]:
        query = _NormalizedName.from_name(name).full_name
        return self._find_matches(
            query, lambda candidate: candidate.full_name == query, [mask_author_name(name)]
        )

    def _find_speaker_matches(self, name: str) -> list[NameMatch]:
        return [
            match
            for match in self._find_full_matches(name)
            for scope in resolve_voices(self._snapshot, [match.voice], self._audience)
            if get_scope_size(scope).posts >= _MIN_SPEAKER_POST_COUNT
        ]

    def _find_matches(
        self, query: str, predicate: Callable[[_NormalizedName], bool], author_names: Sequence[str] = ()
    ) -> list[NameMatch]:
        """Return the voices whose normalized name satisfies `predicate`. Blocked names become an ellipsis.

        Only a name that contains `query` may satisfy `predicate`. If `author_names` is given, authors are
        looked up by those names instead, which avoids a full scan.
        """
        authors = self._snapshot.authors
        member_ids = [
            user_id
            for user_id, name in self._member_names
            if predicate(name) and self._is_accessible(user_id)
        ]
        names_by_voice = {
            Voice(VoiceKind.MEMBER, user_id): self._names_by_member[user_id][0] for user_id in member_ids
        }
        names_by_voice |= {
            Voice.from_archive(name): name
            for name in self._archive_names
            if predicate(_NormalizedName.from_name(name))
        }
        author_names = author_names or [
            name
            for name in authors.list_names(self._source_ids, query)
            if predicate(_NormalizedName.from_name(name))
        ]
        for name in author_names[:_MAX_MATCH_COUNT]:
            contributions = [
                contribution
                for contribution in authors.find_contributions_by_name(compute_name_key(name))
                if contribution.source_id in self._source_ids
            ]
            # Skip an author who is an already matched member: exports record both name and user ID.
            if not all(contribution.user_id in member_ids for contribution in contributions):
                names_by_voice[Voice.from_author(name)] = contributions[0].name
        blocklist = self._snapshot.blocklist
        return [
            NameMatch(voice, "…" if blocklist.matches_text(name) else sanitize_name(name))
            for voice, name in names_by_voice.items()
        ]


def _select_match(name: str, matches: Sequence[NameMatch]) -> Voice | None:
    """Return the voice of the only match for `name`, or None. Raise `AmbiguousNameError` for several."""
    if len(matches) > 1:
        raise AmbiguousNameError(name, matches[:_MAX_MATCH_COUNT])
    return matches[0].voice if matches else None
