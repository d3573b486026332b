"""The base classes of the bot and its cogs. Extensions import these, never `bot.client`."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import discord
from cachetools import TTLCache
from discord.ext import commands

from bot.core.classifier import MessageClassifier
from bot.core.clock import DiscordClock
from bot.core.members import MemberNameCache
from bot.core.rate_limits import MemberCooldown
from bot.guilds import GuildRegistry, GuildState
from bot.guilds.rate_limiter import RateLimiter
from bot.settings import Settings
from markov.generation.replies.generator import Conversation
from markov.storage import StoreRegistry
from markov.worker.parent import Worker

_INVITE_PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    embed_links=True,
    attach_files=True,
    read_message_history=True,
    connect=True,  # Required to read the message history of a voice channel.
)


class BaseBot(commands.AutoShardedBot):
    """The attributes that cogs may use. `MarkovBot` initializes them."""

    settings: Settings
    stores: StoreRegistry
    guild_states: GuildRegistry
    rate_limiter: RateLimiter
    clock: DiscordClock
    classifier: MessageClassifier
    member_names: MemberNameCache
    conversations: TTLCache[int, Conversation]
    """The state of the conversation in each channel or thread in which the bot replied recently."""
    cooldown: MemberCooldown
    slash_command_ids: dict[str, int]
    """The ID of each top-level slash command by name. Empty if the sync failed."""
    worker: Worker
    """The subprocess that renders charts and runs simulations."""
    chat_listeners: list[Callable[[discord.Message, GuildState], None]]
    """Called synchronously for each member message that is not a command. A listener must not block."""

    @property
    def invite_link(self) -> str:
        return discord.utils.oauth_url(self.application_id or 0, permissions=_INVITE_PERMISSIONS)

    def clear_subjects(self, channel_ids: Iterable[int]) -> None:
        """Clear the subject of the conversation in each of `channel_ids`: it may quote a removed message."""
        for channel_id in channel_ids:
            if (conversation := self.conversations.get(channel_id)) and conversation.subject:
                self.conversations[channel_id] = replace(conversation, subject="")


class Cog(commands.Cog):
    """The base class of the bot's cogs."""

    def __init__(self, bot: BaseBot) -> None:
        self.bot = bot
