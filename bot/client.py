"""The Discord client: it creates the shared services, loads the cogs and routes each message."""

import asyncio
import logging
import sys
from contextlib import suppress
from typing import Any

import discord
from cachetools import TTLCache
from discord import app_commands
from discord.ext import commands

from bot.core.base import BaseBot
from bot.core.classifier import MessageClassifier, is_member_message
from bot.core.clock import DiscordClock
from bot.core.commands import Context
from bot.core.context import RequestContext
from bot.core.errors import report_error
from bot.core.members import MemberNameCache
from bot.core.mention_commands import is_command
from bot.core.messaging import Reply, disable_follow_up_retries, send_reply
from bot.core.rate_limits import ConcurrencyLimiter, MemberCooldown
from bot.core.views import notify_if_expired
from bot.discord_compat import get_handler_tasks, patch_client
from bot.exts import EXTENSIONS
from bot.guilds import GuildRegistry, GuildState, TaskKey
from bot.guilds.rate_limiter import RateLimiter
from bot.ingest.gap_detector import GapDetector
from bot.ingest.listener import MessageListener
from bot.ingest.opt_outs import apply_opt_out, is_opt_out
from bot.ingest.retention import GuildRetention, StorePurger
from bot.settings import Settings
from markov.errors import MarkovError, StoreError, log_unexpected_error
from markov.storage import StoreRegistry
from markov.text.syntax import is_command_like
from markov.worker.parent import Worker

log = logging.getLogger(__name__)

_DISCONNECT_TIMEOUT_SECONDS = 2
# Exempt from mutes, ignores and role restrictions.
_PRIVACY_COMMANDS = frozenset({"privacy", "optout", "optin", "mydata"})
_DM_NOTICE = "I only work in servers, and learn nothing here. Try `!tweet` or `!help` in one that I am in."
_DM_NOTICE_INTERVAL_SECONDS = 600
_MAX_CONVERSATION_COUNT = 500
_CONVERSATION_TTL_SECONDS = 900


class _CommandTree(app_commands.CommandTree[BaseBot]):
    async def interaction_check(self, interaction: discord.Interaction[BaseBot], /) -> bool:
        """Reject commands from a guild that has installed the commands without the bot user.

        The bot does not even know such a guild's roles. Privacy commands work if the guild has a store.
        """
        bot, guild = interaction.client, interaction.guild
        if guild is None:
            return False
        command_name = interaction.command and interaction.command.qualified_name
        if (
            bot.get_guild(guild.id)
            or interaction.type is discord.InteractionType.autocomplete
            or (command_name in _PRIVACY_COMMANDS and bot.stores[guild.id].exists)
        ):
            return True
        notice = f"Only my commands are in this server. An admin can invite me too: <{bot.invite_link}>"
        await send_reply(interaction, Reply(notice), "/", ephemeral=True)
        return False

    async def on_error(
        self, interaction: discord.Interaction[BaseBot], error: app_commands.AppCommandError, /
    ) -> None:
        """Report the error of a context menu or an outdated slash command. See also `on_command_error`."""
        command_name = interaction.command.qualified_name if interaction.command else "an unknown command"
        await report_error(RequestContext.from_interaction(interaction), error, command_name)


class MarkovBot(BaseBot):
    """The bot. Its `stores` are opened and closed by the caller."""

    def __init__(self, settings: Settings, stores: StoreRegistry) -> None:
        shard_options: dict[str, Any] = {"shard_count": settings.shard_count, "shard_ids": settings.shard_ids}
        self.rate_limiter = RateLimiter(
            len(settings.shard_ids) / settings.shard_count
            if settings.shard_ids and settings.shard_count
            else 1
        )
        self.clock = DiscordClock(self.rate_limiter.trace_config)
        disable_follow_up_retries(self.rate_limiter.trace_config)
        super().__init__(
            _get_prefixes,
            intents=discord.Intents(
                guilds=True,
                guild_messages=True,
                dm_messages=True,
                expressions=True,
                message_content=not settings.archives_only,
            ),
            allowed_mentions=discord.AllowedMentions.none(),
            allowed_contexts=app_commands.AppCommandContext(guild=True),
            allowed_installs=app_commands.AppInstallationType(guild=True),
            case_insensitive=True,
            strip_after_prefix=True,
            help_command=None,
            tree_cls=_CommandTree,
            max_messages=None,
            http_trace=self.rate_limiter.trace_config,
            **shard_options,
        )
        self.settings = settings
        self.stores = stores
        self.guild_states = GuildRegistry(stores, settings)
        self.cooldown = MemberCooldown()
        self.member_names = MemberNameCache()
        self._notified_user_ids: TTLCache[int, bool] = TTLCache(10_000, _DM_NOTICE_INTERVAL_SECONDS)
        self.conversations = TTLCache(_MAX_CONVERSATION_COUNT, _CONVERSATION_TTL_SECONDS)
        self.worker = Worker()
        self.chat_listeners = []
        self.slash_command_ids = {}
        self._concurrency_limiter = ConcurrencyLimiter(has_cooldown=bool(settings.cooldown_seconds))
        patch_client(self)
        self.before_invoke(_begin_request)

    async def setup_hook(self) -> None:
        assert self.user
        self.classifier = MessageClassifier(self.user.id, self.all_commands)
        await self._add_cogs()
        try:
            self.slash_command_ids = {command.name: command.id for command in await self.tree.sync()}
        except discord.HTTPException as error:
            log.warning(
                "Discord refused the slash commands (HTTP %s). The old ones stay until the next start.",
                error.status,
            )

    async def _add_cogs(self) -> None:
        for cog_class in (GapDetector, MessageListener, GuildRetention, StorePurger):
            await self.add_cog(cog_class(self))
        for name in EXTENSIONS:
            await self.load_extension(name)
        if self.settings.metrics_port:
            from bot.metrics import Metrics  # Imported lazily: its dependencies cost memory.

            await self.add_cog(Metrics(self))

    async def shut_down(self) -> None:
        """Disconnect and stop all tasks and handlers, so that the caller can close the stores."""
        await self.guild_states.stop_tasks()
        # Close the gateway first and the HTTP session last, so that pending requests still get replies.
        with suppress(TimeoutError):  # On a dead connection, the close handshake takes long to time out.
            async with asyncio.timeout(_DISCONNECT_TIMEOUT_SECONDS):
                await asyncio.gather(*(shard.disconnect() for shard in self.shards.values()))
        if handlers := get_handler_tasks():
            await asyncio.wait(handlers, timeout=1)
        await self.guild_states.stop_tasks()  # Handlers may have registered more guilds meanwhile.
        for handler in get_handler_tasks():
            handler.cancel()
        self.worker.shutdown(wait=False)
        if self.user:
            await self.close()
        await self.http.close()

    async def get_context(
        self, origin: discord.Message | discord.Interaction, /, *, cls: Any = Context
    ) -> Any:
        """Return a `Context`. Punctuation after the command name is ignored, as in `!tweet.`"""
        ctx = await super().get_context(origin, cls=cls)
        if ctx.command is None and ctx.invoked_with:
            ctx.command = self.all_commands.get(ctx.invoked_with.rstrip(".,!?:;"))
        return ctx

    async def on_ready(self) -> None:
        log.info("Ready. Servers: %d.", len(self.guilds))

    async def on_guild_join(self, guild: discord.Guild) -> None:
        log.info("Joined server %s. Servers: %d.", guild.id, len(self.guilds))

    async def on_message(self, message: discord.Message, /) -> None:
        """Route a member's message to a command, or to `chat_listeners` and a conversational reply."""
        if not is_member_message(message):
            return
        if message.guild is None:
            if message.author.id not in self._notified_user_ids:
                self._notified_user_ids[message.author.id] = True
                await send_reply(message, Reply(_DM_NOTICE), "/")
            return
        self.member_names.add_member(message.author)
        guild_state = self.guild_states[message.guild.id]
        if not guild_state.is_loaded:
            if guild_state.is_load_queue_full:
                return
            try:
                await guild_state.ensure_loaded()
            except StoreError:
                # A command gets the error as its reply. Catch-up ingests other messages later.
                if not self.classifier.has_prefix(message, guild_state.prefix):
                    return

        if self.classifier.has_prefix(message, guild_state.prefix):
            if is_opt_out(self, guild_state, message):
                # The limiter may drop the command or the store may fail, so a task per member retries it.
                opt_out = guild_state.retry_store_operation(lambda: apply_opt_out(self, guild_state, message))
                guild_state.tasks.start_task(TaskKey(f"opt-out of {message.author.id}"), opt_out)
            await self._handle_request(message, guild_state)
        elif not is_command_like(message.content):
            for listener in self.chat_listeners:
                listener(message, guild_state)
            if self.classifier.is_addressed_to_bot(message):
                await self._handle_request(message, guild_state)

    async def _handle_request(self, message: discord.Message, guild_state: GuildState) -> None:
        """Invoke the command in `message`, or `tweet` if it only mentions or replies to the bot.

        The message is dropped if it is a duplicate, a concurrency limit is reached, or the member is denied
        access.
        """
        with self._concurrency_limiter.try_acquire(guild_state.id, message.author.id) as is_acquired:
            if not is_acquired or self._concurrency_limiter.is_duplicate(message.id):
                return
            ctx = await self.get_context(message)
            if ctx.request_context.is_access_denied and str(ctx.command) not in _PRIVACY_COMMANDS:
                return
            # An unknown word after the prefix may be another bot's command.
            if (
                ctx.prefix != guild_state.prefix
                and self.classifier.is_addressed_to_bot(message)
                and not await is_command(ctx)
            ):
                ctx.command, ctx.view.index, ctx.is_conversational = self.get_command("tweet"), 0, True
            if ctx.command:
                await self.invoke(ctx)

    async def on_interaction(self, interaction: discord.Interaction[Any], /) -> None:
        await notify_if_expired(interaction)

    async def on_command_error(self, ctx: commands.Context[Any], error: commands.CommandError, /) -> None:
        if isinstance(ctx, Context) and ctx.guild:
            # discord.py runs this hook in a new task, which needs its own slot.
            with self._concurrency_limiter.try_acquire(ctx.guild.id, ctx.author.id) as is_acquired:
                if is_acquired or ctx.interaction:
                    await report_error(ctx.request_context, error, str(ctx.command))
                else:
                    await ctx.request_context.cancel_deferral()

    async def on_error(self, event_method: str, /, *args: Any, **kwargs: Any) -> None:
        """Log a listener's exception with its guild ID. A store logs its own errors."""
        if (error := sys.exception()) and not isinstance(error, StoreError):
            event = args[0] if args else None
            guild = event if isinstance(event, discord.Guild) else getattr(event, "guild", None)
            guild_id = guild.id if guild else getattr(event, "guild_id", None)
            log_unexpected_error(f"{event_method} (guild {guild_id})", error)


def _get_prefixes(bot: MarkovBot, message: discord.Message) -> list[str]:
    """Return the prefixes that start a command in `message`: the bot's mentions and the guild's prefix."""
    guild_prefix = (
        message.guild and not bot.settings.archives_only and bot.guild_states[message.guild.id].prefix
    )
    mentions = bot.classifier.get_bot_mentions(message)
    # discord.py uses the first match, so `@bot !tweet` must come before `@bot tweet`.
    return [*(f"{mention} !" for mention in mentions), *mentions, *([guild_prefix] if guild_prefix else [])]


async def _begin_request(ctx: Context) -> None:
    """Before each command, apply the `has_cooldown` and `ephemeral` options that it was declared with."""
    assert ctx.command
    try:
        await ctx.request_context.begin_response(**ctx.command.extras)
    except MarkovError as error:
        raise commands.CommandInvokeError(error) from error
