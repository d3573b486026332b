"""Which channels and messages are learned, and the store changes that they become."""

from collections.abc import Iterable

import discord

from bot.audience import can_read_history, has_parent_audience
from bot.channels import ParentChannel, get_parent_channel_id
from bot.core.base import BaseBot
from bot.guilds import GuildState
from bot.guilds.config import IGNORED_MEMBER_IDS
from markov.storage import (
    ChannelDeletion,
    MessageUpsert,
)


def get_learned_channels(guild: discord.Guild, guild_state: GuildState) -> list[ParentChannel]:
    """Return the channels of `guild` in which learning is on."""
    return [
        channel
        for channel in guild.channels
        if isinstance(channel, ParentChannel) and guild_state.get_learning_start_id(channel.id)
    ]


def can_bot_read(channel: ParentChannel) -> bool:
    return can_read_history(channel.guild.me, channel)


def get_learning_channel_id(channel: object) -> int | None:
    """Return the ID of the parent channel whose learning setting applies to `channel`.

    Return None for what is never learned: private threads, spoiler threads and unknown channels.
    """
    return (
        None
        if isinstance(channel, discord.Thread) and not has_parent_audience(channel)
        else get_parent_channel_id(channel)
    )


def build_spoiler_deletions(threads: Iterable[discord.Thread]) -> list[ChannelDeletion]:
    """Return a deletion for each spoiler thread in `threads`, which may have been learned while unmarked."""
    spoilers = (thread for thread in threads if not thread.is_private() and not has_parent_audience(thread))
    return [ChannelDeletion(thread.id, includes_archives=False) for thread in spoilers]


def is_learnable(bot: BaseBot, guild_state: GuildState, message: discord.Message) -> bool:
    return (
        bot.classifier.is_learnable(message, guild_state.prefix)
        and message.author.id not in guild_state.records[IGNORED_MEMBER_IDS]
    )


def to_message_change(
    message: discord.Message, parent_channel_id: int, *, only_if_known: bool = False
) -> MessageUpsert:
    """Convert `message` to a store change. With `only_if_known`, it only updates a stored message."""
    is_reply = message.type is discord.MessageType.reply
    return MessageUpsert(
        message.id,
        parent_channel_id,
        message.channel.id,
        message.author.id,
        message.content,
        edited_at_ms=round(message.edited_at.timestamp() * 1000) if message.edited_at else 0,
        only_if_known=only_if_known,
        replied_to_id=message.reference.message_id if is_reply and message.reference else None,
    )
