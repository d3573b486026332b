"""Converters and autocomplete callbacks for the voice and channel arguments of commands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import discord
from discord import app_commands
from discord.ext import commands

from bot.channels import ParentChannel, get_parent_channel_id
from bot.core.commands import Context
from bot.core.context import RequestContext
from bot.core.members import MemberLookupError
from bot.core.views import prompt_choice
from bot.services.arguments import (
    Grammar,
    NameContext,
    ParsedArguments,
    extract_mentions,
    find_name_candidates,
    parse_voices,
)
from markov.errors import MarkovError, NothingLearnedError, StoreError
from markov.queries import summary
from markov.queries.names import (
    AmbiguousNameError,
    NameMatch,
    NameResolver,
    UnknownNameError,
    list_member_ids,
)
from markov.queries.voices import Voice, VoiceKind, get_accessible_sources
from markov.storage import Snapshot
from markov.text.normalize import normalize_text

AnyChannel = ParentChannel | discord.Thread

MAX_CHOICE_COUNT = 25  # Discord's limit for select options and autocomplete choices.
_MAX_CHOICE_LENGTH = 100
_STRIP_QUOTES = str.maketrans("", "", '"“”')
_AMBIGUOUS_NAME_PROMPT = "More than one name matches. Which do you mean?"
_DEFAULT_GRAMMAR = Grammar()
_FILLER_WORDS = ("in", "here", "and", ",")


class Options(commands.FlagConverter):
    """A command's arguments: one flag per slash option, or free text in `raw_arguments` after a prefix."""

    raw_arguments = ""
    """The text after a prefix command. A subclass may also declare it as a slash option."""

    @classmethod
    async def convert(cls, ctx: commands.Context[Any], argument: str) -> Self:
        """Store a prefix command's `argument` unparsed.

        Each flag gets its default, or "" if it is required.
        """
        options = cls()
        for flag in cls.get_flags().values():
            setattr(options, flag.attribute, "" if flag.required else flag.default)
        options.raw_arguments = argument
        return options


class VoiceOptions(Options):
    """The options of a command that accepts voices."""

    raw_arguments: str = ""
    member: discord.User | None = commands.flag(default=None, description="Use this member's posts")
    channel: AnyChannel | None = commands.flag(default=None, description="Use this channel's posts")
    archive: str | None = commands.flag(name="from", default=None, description="Use this archive")
    author: str | None = commands.flag(default=None, description="Use this member or archive author, by name")

    async def parse_arguments(
        self, context: RequestContext, grammar: Grammar = _DEFAULT_GRAMMAR
    ) -> ParsedArguments:
        """Return the voices in `raw_arguments` and in the slash options, and the remaining text.

        See `resolve_arguments` for prompts and errors.
        """
        arguments = await resolve_arguments(context, self.raw_arguments, grammar)
        fields = (("from", self.archive), ("author", self.author))
        voice_arguments = [selected.mention for selected in (self.member, self.channel) if selected]
        voice_arguments += [f'{key}:"{name.translate(_STRIP_QUOTES)}"' for key, name in fields if name]
        voices = (
            arguments.voices + (await resolve_arguments(context, " ".join(voice_arguments), Grammar())).voices
        )
        if voices:
            await require_accessible_source(context)
        return replace(arguments, voices=voices)


async def require_accessible_source(context: RequestContext) -> None:
    """Raise `NothingLearnedError` if the audience of `context` can access no source."""
    if not await context.store.read(get_accessible_sources, context.audience):
        raise NothingLearnedError


async def resolve_arguments(context: RequestContext, text: str, grammar: Grammar) -> ParsedArguments:
    """Parse `text` with `grammar` into voices and remaining text. A thread resolves to its parent channel.

    An ambiguous name prompts the requester to choose. An unknown name raises `NothingLearnedError` if no
    source is accessible, `MemberLookupError` if the member lookup failed, and otherwise `UnknownNameError`.
    """
    if not text.strip():
        return ParsedArguments((), "")
    candidates = find_name_candidates(text, grammar)
    name_context, is_complete = await _fetch_name_context(context, candidates, always_fetch=grammar.has_topic)
    while True:
        try:
            arguments = await context.store.read(parse_voices, text, grammar, context.audience, name_context)
            voices = tuple(_resolve_thread_voice(voice, context.guild) for voice in arguments.voices)
            return replace(arguments, voices=voices)
        except UnknownNameError:
            await require_accessible_source(context)
            if not is_complete:
                raise MemberLookupError from None
            raise
        except AmbiguousNameError as error:
            labels = [await _format_match_label(context, match, name_context) for match in error.matches]
            selected = error.matches[await prompt_choice(context, _AMBIGUOUS_NAME_PROMPT, labels)]
            name_context = replace(
                name_context, selections={**name_context.selections, error.query: selected.voice}
            )


async def is_name_list(context: RequestContext, words: Sequence[str]) -> bool:
    """Return whether each of `words` is `me` or the name of an accessible voice."""
    (name_context, _), audience = await _fetch_name_context(context, words), context.audience

    def check_names(snapshot: Snapshot) -> bool:
        resolver = NameResolver(snapshot, audience, name_context.members)
        return all(word == "me" or resolver.has_name(word) for word in words)

    return await context.store.read(check_names)


async def _fetch_name_context(
    context: RequestContext, name_prefixes: Sequence[str], *, always_fetch: bool = False
) -> tuple[NameContext, bool]:
    """Return the member names needed to resolve `name_prefixes`, and whether their lookup was complete.

    Without `name_prefixes`, no names are fetched unless `always_fetch` is true.
    """
    user_ids = (
        await context.store.read(list_member_ids, context.audience) if name_prefixes or always_fetch else []
    )
    members, is_complete = await context.bot.member_names.fetch_names(context.guild, user_ids, name_prefixes)
    return NameContext(Voice(VoiceKind.MEMBER, context.member.id), members), is_complete


async def _format_match_label(context: RequestContext, match: NameMatch, name_context: NameContext) -> str:
    """Return a button label for `match`. A username or voice kind distinguishes equal names."""
    is_member = match.voice.kind is VoiceKind.MEMBER
    detail = f"@{name_context.members[match.voice.key][-1]}" if is_member else match.voice.kind.name.lower()
    return match.name if await context.is_blocked(detail) else f"{match.name[:40]} ({detail})"


def _resolve_thread_voice(voice: Voice, guild: discord.Guild) -> Voice:
    """Replace a thread's voice with its parent channel's, under which its posts are stored."""
    parent_channel_id = (
        get_parent_channel_id(guild.get_thread(voice.key)) if voice.kind is VoiceKind.CHANNEL else None
    )
    return Voice(VoiceKind.CHANNEL, parent_channel_id) if parent_channel_id else voice


class ChannelOptions(Options):
    """The options of a command that applies to some channels or to all."""

    channel: AnyChannel | None = commands.flag(default=None, description="By default, this channel")
    all: bool = commands.flag(default=False, description="Every channel")

    def resolve_channels(self, ctx: Context) -> list[ParentChannel]:
        """Return the selected parent channels, by default the current one. An empty list means all channels.

        Raise `BadArgument` for other text, and `MarkovError` for an unsupported channel or a channel with
        `all`.
        """
        voices, rest = extract_mentions(self.raw_arguments)
        words = [word for word in rest.lower().split() if word not in _FILLER_WORDS]
        has_all_keyword = words in (["all"], ["all", "channels"], ["everywhere"])
        if (words and not has_all_keyword) or any(voice.kind is not VoiceKind.CHANNEL for voice in voices):
            raise commands.BadArgument
        guild = ctx.request_context.guild
        channels: list[object] = [guild.get_channel_or_thread(voice.key) for voice in voices]
        channels += [self.channel] if self.channel else []
        if not (self.all or has_all_keyword):
            return list(
                dict.fromkeys(
                    _require_parent_channel(guild, channel_or_thread)
                    for channel_or_thread in channels or [ctx.channel]
                )
            )
        if channels:
            raise MarkovError("Give either a channel or `all`, not both. Nothing has changed.")
        return []


def get_channel_ids(channels: Sequence[ParentChannel]) -> list[int] | None:
    """Return the IDs of `channels`, or if there are none, None: the guild config's value for all channels."""
    return [channel.id for channel in channels] or None


def _require_parent_channel(guild: discord.Guild, channel_or_thread: object) -> ParentChannel:
    """Return the channel, or a public thread's parent. Raise `MarkovError` for anything else."""
    if isinstance(channel_or_thread, discord.Thread) and channel_or_thread.is_private():
        raise MarkovError("I never learn from private threads, so they have no settings. Name a channel.")
    channel = guild.get_channel(get_parent_channel_id(channel_or_thread) or 0)
    if not isinstance(channel, ParentChannel):
        raise MarkovError("Name a text, voice or forum channel of this server.")
    return channel


async def suggest_archives(
    interaction: discord.Interaction[Any], current: str
) -> list[app_commands.Choice[str]]:
    """Autocomplete the accessible archive names that contain `current`."""
    context = RequestContext(interaction.client, interaction)
    try:
        names = await context.store.read_for_autocomplete(summary.get_archive_sizes, context.audience)
    except StoreError:
        return []
    return build_choices([name for name in names if normalize_text(current) in normalize_text(name)])


async def suggest_authors(
    interaction: discord.Interaction[Any], current: str
) -> list[app_commands.Choice[str]]:
    """Autocomplete the accessible member and author names that contain `current`."""
    return await _suggest_names(interaction, current, include_archives=False)


async def suggest_voices(
    interaction: discord.Interaction[Any], current: str
) -> list[app_commands.Choice[str]]:
    """Autocomplete the accessible member, archive and author names that contain `current`."""
    return await _suggest_names(interaction, current, include_archives=True)


async def _suggest_names(
    interaction: discord.Interaction[Any], current: str, *, include_archives: bool
) -> list[app_commands.Choice[str]]:
    """Autocomplete names. Members are not searched for, which would cost a request per keystroke."""
    context = RequestContext(interaction.client, interaction)
    audience, read = context.audience, context.store.read_for_autocomplete
    try:
        members, _ = await context.bot.member_names.fetch_names(
            context.guild, await read(list_member_ids, audience)
        )
        names = await read(
            lambda snapshot: NameResolver(snapshot, audience, members).search_names(
                current, MAX_CHOICE_COUNT, include_archives=include_archives
            )
        )
    except StoreError:
        return []
    return build_choices(names)


autocomplete_voices = app_commands.autocomplete(archive=suggest_archives, author=suggest_authors)


def build_choices(names: Sequence[str]) -> list[app_commands.Choice[str]]:
    """Return autocomplete choices for the first 25 `names` that are not blank or too long for Discord."""
    valid_names = [name for name in names if name.strip() and len(name) <= _MAX_CHOICE_LENGTH]
    return [app_commands.Choice(name=name, value=name) for name in valid_names[:MAX_CHOICE_COUNT]]
