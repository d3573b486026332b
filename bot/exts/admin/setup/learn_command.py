"""The `!learn` commands, which control ingestion and backfill for each channel."""

from discord import ButtonStyle

from bot.channels import ParentChannel, can_bot_view, get_parent_channel_id
from bot.core.base import Cog
from bot.core.checks import admin_only
from bot.core.commands import Context, hybrid_command, hybrid_group
from bot.core.converters import ChannelOptions, get_channel_ids
from bot.core.diagnostics import BACKFILLED_CHANNEL_IDS
from bot.core.messaging import Reply
from bot.core.progress import ProgressMessage
from bot.exts.admin.setup.audience import build_audience_page
from bot.exts.admin.setup.learning import (
    FIRST_POST_CHANNEL_ID,
    OPT_OUT_NOTICE,
    learn_all_channels,
    learn_selected_channels,
    require_chat_enabled,
)
from bot.exts.admin.setup.panel import build_button, build_page
from bot.formatting.text import format_count, format_list
from bot.guilds.config import LEARNED_CHANNELS
from bot.ingest.backfill import (
    BACKFILL_STARTED_MESSAGE,
    format_channel_list,
    get_backfill_status,
    require_no_backfill,
    start_backfill,
    stop_backfill,
)
from bot.ingest.rules import can_bot_read, get_learned_channels
from markov.errors import MarkovError
from markov.queries.summary import count_posts_by_channel, get_ingested_channel_ids


class Learn(Cog):
    @hybrid_group(
        "learn",
        help="""\
For admins. I learn nothing until it is turned on, here or in `!setup`. Threads follow their channel.
`!learn on`, `!learn on #channel`, `!learn on all`: learn new messages
`!learn off`, with the same choices: stop, and keep what was learned
`!learn history`, `!learn history #channel`: read older messages too; `!learn stop` stops that
`!learn status`: what I learn, and which channels I use for posts here""",
    )
    @admin_only
    async def learn(self, ctx: Context) -> None:
        """Choose which channels I learn"""
        await self.status(ctx)

    @hybrid_command(learn)
    @admin_only
    async def on(self, ctx: Context, *, options: ChannelOptions) -> None:
        """Learn new messages here, in another channel, or in all"""
        require_chat_enabled(ctx.request_context)
        channels = options.resolve_channels(ctx)
        if hidden_channels := [channel for channel in channels if not can_bot_view(channel)]:
            name = ctx.request_context.format_channels(hidden_channels)
            raise MarkovError(f"I can't see {name}. Give me View Channel there, and ask again.")
        await ctx.request_context.guild_state.records.update(
            LEARNED_CHANNELS,
            lambda current: current.enable_channels(get_channel_ids(channels), ctx.message.id),
        )
        name = ctx.request_context.format_channels(channels, "every channel that I can see")
        await ctx.request_context.send_text(
            f"I now learn new messages in {name}. `!learn history` reads older ones too.\n{OPT_OUT_NOTICE}"
        )

    @hybrid_command(learn)
    @admin_only
    async def off(self, ctx: Context, *, options: ChannelOptions) -> None:
        """Stop learning here, in another channel, or in all"""
        channels = options.resolve_channels(ctx)
        await ctx.request_context.guild_state.records.update(
            LEARNED_CHANNELS, lambda current: current.disable_channels(get_channel_ids(channels))
        )
        name = ctx.request_context.format_channels(channels, "any channel")
        await ctx.request_context.send_text(
            f"I no longer learn in {name}. What I learned stays, until you `!forget` it."
        )

    @hybrid_command(learn)
    @admin_only
    async def status(self, ctx: Context) -> None:
        """Show what I learn, and which channels I use for posts here"""
        context = ctx.request_context
        guild_state, allowed_ids = context.guild_state, context.audience.allowed_channel_ids
        learned = get_learned_channels(context.guild, guild_state)
        post_counts = await context.store.read(count_posts_by_channel)
        source_labels = [
            f"<#{channel_id}> ({format_count(post_count, 'post')})"
            for channel_id, post_count in post_counts.most_common()
            if channel_id in allowed_ids
        ]
        lines = [
            f"Learning in: {format_channel_list([channel.id for channel in learned], allowed_ids)}.",
            f"Used for posts here: {format_list(source_labels, ', ', max_length=800) or 'no channel yet'}.",
        ]
        if self.bot.settings.archives_only:
            lines = ["I am set to use archives only, and learn no channel. See `!archives`."]
        elif progress := get_backfill_status(guild_state, allowed_ids):
            lines.append(progress)
        elif not learned:
            lines.append("Start with `!setup`, or with `!learn on`.")
        if any(channel.id not in allowed_ids or not can_bot_read(channel) for channel in learned):
            lines.append(
                "-# I use a channel here only if everyone here can read it, so private ones stay private."
            )
            await context.send(build_page(lines, build_button("Details", build_audience_page)))
        else:
            await context.send_text("\n".join(lines))

    @hybrid_command(learn)
    @admin_only
    async def history(self, ctx: Context, *, options: ChannelOptions) -> None:
        """Read the older messages of every learned channel, or of one"""
        require_chat_enabled(ctx.request_context)
        context, guild_state = ctx.request_context, ctx.request_context.guild_state
        selected_channels = options.resolve_channels(ctx) if options.channel or options.raw_arguments else []
        learned = get_learned_channels(context.guild, guild_state)
        # A channel in which learning is off can still be backfilled if it has stored posts.
        stored_ids = await context.store.read(get_ingested_channel_ids)
        unlearned = [
            channel
            for channel in context.guild.channels
            if channel.id in stored_ids and channel not in learned
        ]
        channel_ids = [
            channel.id
            for channel in (*learned, *unlearned)
            if not selected_channels or channel in selected_channels
        ]
        if not channel_ids:
            await context.send(
                _build_learn_prompt(next(iter(selected_channels), None), get_parent_channel_id(ctx.channel))
            )
            return
        require_no_backfill(guild_state)
        message = await context.send_text(BACKFILL_STARTED_MESSAGE)
        await start_backfill(
            self.bot,
            guild_state,
            channel_ids,
            before_id=ctx.message.id,
            report_channel_id=ctx.channel.id,
            report_message_id=message.id if message else None,
            reporter=ProgressMessage(ctx.channel, message, guild_state.prefix),
        )
        await guild_state.records.update(BACKFILLED_CHANNEL_IDS, lambda current: current.union(channel_ids))

    @hybrid_command(learn)
    @admin_only
    async def stop(self, ctx: Context) -> None:
        """Stop reading history"""
        await ctx.request_context.guild_state.records.update(FIRST_POST_CHANNEL_ID, lambda _: 0)
        if was_running := await stop_backfill(ctx.request_context.guild_state):
            await ctx.request_context.guild_state.records.update(
                BACKFILLED_CHANNEL_IDS, lambda _: frozenset()
            )
        await ctx.request_context.send_text(
            "Stopped reading history. What I read so far stays."
            if was_running
            else "I am not reading history. To stop learning new messages: `!learn off`."
        )


def _build_learn_prompt(selected_channel: ParentChannel | None, current_channel_id: int | None) -> Reply:
    """Return buttons that enable learning in `selected_channel`, or else in the current or all channels."""
    label, channel_id = (
        ("Learn that channel", selected_channel.id)
        if selected_channel
        else ("Learn this channel", current_channel_id)
    )
    return build_page(
        [f"Learning is off{' there' if selected_channel else ''}. Shall I turn it on, and read the history?"],
        build_button(label, learn_selected_channels, channel_id, ButtonStyle.success) if channel_id else None,
        None if selected_channel else build_button("Learn all channels", learn_all_channels),
    )
