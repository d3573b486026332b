"""`!forget`: erases the posts of a member or channel, those with a phrase, all, or a post's sources."""

import re
from collections.abc import Awaitable, Callable

import discord
from discord.ext import commands

from bot.core.base import BaseBot, Cog
from bot.core.checks import is_admin, moderator_only, require_admin, require_moderator
from bot.core.commands import Context, hybrid_command
from bot.core.context import RequestContext
from bot.core.converters import AnyChannel, Options
from bot.core.diagnostics import BACKFILLED_CHANNEL_IDS
from bot.core.messaging import Reply
from bot.core.post_messages import get_referenced_message
from bot.core.views import request_confirmation, send_ephemeral
from bot.exts.moderation.forget.access import (
    erase_matches,
    get_countable_audience,
    get_erasable_audience,
    get_exempt_channel_ids,
    get_readable_audience,
)
from bot.exts.moderation.forget.review import (
    build_review_reply,
    format_origin,
    get_review_text,
    handle_context_menu,
)
from bot.formatting.text import format_count
from bot.guilds.guess_state import forget_player
from bot.guilds.tasks import IMPORT_TASK
from bot.ingest.cutoffs import prevent_reingest, set_ingest_cutoff
from bot.services.arguments import extract_mentions
from markov.queries import moderation
from markov.queries.voices import Audience, VoiceKind
from markov.storage import Snapshot
from markov.text.normalize import normalize_phrase
from markov.text.tokenize import is_unchanged_by_cleaning

_PREVIEW_POST_COUNT = 5
_MAX_PREVIEW_LENGTH = 100
_REDACTION_HINT = "I never keep links, mentions, code or phone numbers, so leave those out of the phrase."


class ForgetOptions(Options):
    member: discord.User | None = commands.flag(default=None, description="This member's posts")
    channel: AnyChannel | None = commands.flag(default=None, description="This channel's posts")
    matching: str | None = commands.flag(default=None, description="Messages that contain this phrase")
    all: bool = commands.flag(default=False, description="Everything, archives included")


class Forget(Cog):
    async def cog_load(self) -> None:
        self.bot.tree.add_command(handle_context_menu)

    @hybrid_command(
        ephemeral=True,
        help="""\
For moderators. Reply `!forget` to a bad post of mine to see what it was made from, and erase that.
`!forget @member` and `!forget matching:some phrase` erase those posts, once you confirm.
`!forget #channel` and `!forget all` need Manage Server. For your own messages, use `!optout`.""",
    )
    @moderator_only
    async def forget(self, ctx: Context, *, options: ForgetOptions) -> None:
        """Erase the posts of a member or channel, those with a phrase, or all"""
        context = ctx.request_context
        raw_arguments, *phrase_parts = re.split(r"(?i)\bmatching:", options.raw_arguments, maxsplit=1)
        phrase = phrase_parts[0] if phrase_parts else options.matching or ""
        voices, remainder = extract_mentions(raw_arguments)
        member_ids = (
            [options.member.id]
            if options.member
            else [voice.key for voice in voices if voice.kind is VoiceKind.MEMBER]
        )
        channel_ids = (
            [options.channel.id]
            if options.channel
            else [voice.key for voice in voices if voice.kind is VoiceKind.CHANNEL]
        )
        everything = options.all or remainder.lower() in ("all", "everything")
        target_count = len(member_ids) + len(channel_ids) + bool(normalize_phrase(phrase)) + everything
        await context.store.flush()
        if (
            not target_count
            and remainder.lower() in ("", "this", "that")
            and (referenced_message := get_referenced_message(ctx.message))
        ):
            await send_ephemeral(
                context,
                lambda click_context: build_review_reply(
                    click_context, get_review_text(referenced_message), referenced_message
                ),
            )
        elif target_count != 1 or (remainder and not everything) or 0 in (*member_ids, *channel_ids):
            raise commands.BadArgument
        elif member_ids:
            await _forget_member(context, member_ids[0])
        elif normalize_phrase(phrase):
            await _forget_matching(context, phrase)
        else:
            await _forget_channel(context, None if everything else channel_ids[0])


async def _confirm_erasure(
    context: RequestContext,
    description: str,
    count_posts: Callable[[Audience | None], Awaitable[int]],
    erase: Callable[[RequestContext], Awaitable[None]],
    hint: str = "",
    preview: Callable[[RequestContext], Awaitable[str]] | None = None,
) -> None:
    """Ask whether to forget `description`. On confirmation, call `erase`.

    `count_posts` counts the affected posts that an audience can access. `hint` is appended to the result if
    that is 0. `preview` returns sample matches for a viewer.
    """

    async def describe_count(viewer: RequestContext) -> tuple[int, str]:
        await viewer.store.flush()
        post_count = await count_posts(audience := get_countable_audience(viewer))
        uncounted_notice = ", plus any in private channels" * (audience != get_erasable_audience(viewer))
        return post_count, format_count(post_count, "post") + uncounted_notice

    async def handle_confirmation(click_context: RequestContext) -> Reply:
        require_moderator(click_context.member)
        post_count, count_text = await describe_count(click_context)
        if click_context.store.exists:
            await erase(click_context)
        await click_context.purge_forgotten_text()
        exempt_notice = (
            " I didn't touch channels that you can't read: an admin can erase those."
            if get_exempt_channel_ids(click_context)
            else ""
        )
        return Reply(f"Forgot {count_text}.{'' if post_count else hint}{exempt_notice}")

    # The wording depends on permissions only, so it does not reveal whether hidden channels have matches.
    scope = " in the channels that you can read" if get_exempt_channel_ids(context) else ""
    _, count_text = await describe_count(context)
    question = f"Forget {description}{scope}? That is {count_text}. It cannot be undone."

    async def build_preview_reply(click_context: RequestContext) -> Reply:
        require_moderator(click_context.member)
        examples = await preview(click_context) if preview else ""
        return Reply(examples or "None of the matches is in a channel that you can read.")

    # The matches may be shown only to the requester, so a public confirmation puts them behind a button.
    if preview and context.is_interaction:
        question = f"{question}\n{await preview(context)}".strip()
    extra_buttons = {"Show matches": build_preview_reply} if preview and not context.is_interaction else None
    await request_confirmation(context, question, "Forget", handle_confirmation, extra_buttons)


def _count_matches(snapshot: Snapshot, matches: moderation.PostSelection, audience: Audience | None) -> int:
    return moderation.count_selected_posts(moderation.filter_accessible_posts(snapshot, matches, audience))


async def _forget_member(context: RequestContext, member_id: int) -> None:
    """Ask for confirmation, then erase the posts of `member_id` and their `!guess` scores."""

    async def find_matches() -> moderation.PostSelection:
        return await context.store.scan(moderation.find_member_posts, member_id)

    async def count_posts(audience: Audience | None) -> int:
        return await context.store.read(_count_matches, await find_matches(), audience)

    async def erase_posts(click_context: RequestContext) -> None:
        await forget_player(click_context.guild_state, member_id)
        await set_ingest_cutoff(click_context.guild_state, member_id, click_context.origin.id)
        if is_admin(click_context.member):
            await click_context.store.forget_member(member_id)
        else:
            await click_context.store.defer_erasure(
                user_id=member_id, exempt_channel_ids=get_exempt_channel_ids(click_context)
            )
            await erase_matches(click_context, await find_matches(), member_id)

    await _confirm_erasure(context, f"every post by <@{member_id}>", count_posts, erase_posts)


async def _forget_matching(context: RequestContext, phrase: str) -> None:
    """Ask for confirmation, then erase posts that contain `phrase`. A generated post opens a review."""

    async def find_matches() -> moderation.PostSelection:
        await context.store.flush()
        return await context.store.scan(Snapshot.find_matching_posts, phrase)

    async def count_posts(audience: Audience | None) -> int:
        return await context.store.read(_count_matches, await find_matches(), audience)

    async def erase_posts(click_context: RequestContext) -> None:
        await click_context.store.defer_erasure(
            phrase=phrase, exempt_channel_ids=get_exempt_channel_ids(click_context)
        )
        await erase_matches(click_context, await find_matches())

    async def preview_matches(viewer: RequestContext) -> str:
        readable = await viewer.store.read(
            moderation.filter_accessible_posts, await find_matches(), get_readable_audience(viewer)
        )
        origins = await viewer.store.read(moderation.sample_posts, readable, _PREVIEW_POST_COUNT)
        return "\n".join(f"- {format_origin(origin, _MAX_PREVIEW_LENGTH)}" for origin in origins)

    post_count = await count_posts(get_countable_audience(context))
    first_line = phrase.strip().partition("\n")[0]
    # A pasted generated post matches no single message, because it is spliced from several.
    if not post_count and await context.store.scan(moderation.is_spliced_post, first_line, context.audience):
        await send_ephemeral(
            context, lambda click_context: build_review_reply(click_context, first_line, None)
        )
    else:
        hint = (
            " No message that you can read contains that exact phrase. Try fewer words."
            if is_unchanged_by_cleaning(phrase)
            else f" {_REDACTION_HINT}"
        )
        await _confirm_erasure(
            context, "every post that contains that phrase", count_posts, erase_posts, hint, preview_matches
        )


async def _forget_channel(context: RequestContext, channel_id: int | None) -> None:
    """Ask an admin for confirmation, then erase `channel_id`, or the whole guild if it is None."""

    async def erase_posts(click_context: RequestContext) -> None:
        require_admin(click_context.member)
        if channel_id is None:
            await click_context.guild_state.tasks.stop_task(IMPORT_TASK)
            await forget_player(click_context.guild_state, None)
        await prevent_reingest(click_context.guild_state, channel_id, click_context.origin.id)
        await click_context.guild_state.records.update(
            BACKFILLED_CHANNEL_IDS,
            lambda channel_ids: frozenset() if channel_id is None else channel_ids - {channel_id},
        )
        await (
            click_context.store.forget_everything()
            if channel_id is None
            else click_context.store.forget_channel(channel_id)
        )

    require_admin(context.member)
    description = "everything learned in this server, archives included"
    if channel_id is not None:
        description = f"every post from {context.format_channels([discord.Object(channel_id)])}"
    await _confirm_erasure(
        context,
        description,
        lambda audience: context.store.scan(moderation.count_channel_posts, channel_id, audience),
        erase_posts,
    )


async def setup(bot: BaseBot) -> None:
    await bot.add_cog(Forget(bot))
