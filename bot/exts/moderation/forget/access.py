"""Which sources a moderator or an admin may read, count and erase with `!forget`."""

from dataclasses import replace

import discord

from bot.audience import can_read_history
from bot.core.checks import is_admin
from bot.core.context import RequestContext
from markov.queries import moderation
from markov.queries.voices import Audience


def get_erasable_audience(context: RequestContext) -> Audience | None:
    """Return the sources that `context.member` may erase: readable ones, or None (all) for an admin."""
    return None if is_admin(context.member) else get_readable_audience(context)


def get_readable_audience(context: RequestContext) -> Audience:
    """Return the audience of all channels whose history `context.member` can read."""
    member = context.member
    assert isinstance(member, discord.Member)
    readable_ids = (channel.id for channel in context.guild.channels if can_read_history(member, channel))
    return replace(context.audience, allowed_channel_ids=frozenset(readable_ids), archives_only=False)


def get_countable_audience(context: RequestContext) -> Audience | None:
    """Return the sources that a post count in the response may include, or None for all.

    A count must reveal nothing about channels that are hidden from the response's readers.
    """
    if not context.is_interaction:
        return context.audience
    readable = get_readable_audience(context)
    return (
        get_erasable_audience(context)
        if len(readable.allowed_channel_ids) == len(context.guild.channels)
        else readable
    )


def get_exempt_channel_ids(context: RequestContext) -> set[int]:
    """Return the IDs of the channels whose posts `context.member` may not erase."""
    erasable = get_erasable_audience(context)
    return (
        {channel.id for channel in context.guild.channels} - erasable.allowed_channel_ids
        if erasable
        else set()
    )


async def erase_matches(context: RequestContext, matches: moderation.PostSelection, user_id: int = 0) -> int:
    """Erase those of `matches` that `context.member` may erase, and return their count."""
    return await context.store.forget_posts(
        await context.store.read(moderation.filter_accessible_posts, matches, get_erasable_audience(context)),
        user_id,
    )
