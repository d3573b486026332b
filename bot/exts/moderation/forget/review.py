"""The review of a post: the messages that it was made from, with components to erase them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import discord
from discord import app_commands

from bot.core.checks import require_moderator
from bot.core.config_updates import block_phrases
from bot.core.context import RequestContext
from bot.core.messaging import Reply
from bot.core.post_messages import extract_post_text
from bot.core.views import (
    ExpiringModal,
    ExpiringView,
)
from bot.exts.moderation.forget.access import erase_matches, get_readable_audience
from bot.formatting.text import MAX_LIST_LENGTH, escape_markdown, format_count, format_list
from markov.errors import MarkovError
from markov.queries import moderation
from markov.text.blocklist import split_phrases
from markov.text.normalize import sanitize_name

_REVIEW_TIMEOUT_SECONDS = 600
_ATTRIBUTION_LENGTH = 60


def get_review_text(message: discord.Message) -> str:
    is_bot_post = message.guild and message.author == message.guild.me
    return extract_post_text(message) if is_bot_post else " ".join(message.content.split())


@app_commands.context_menu(name="Forget this")
async def handle_context_menu(interaction: discord.Interaction, message: discord.Message) -> None:
    context = RequestContext.from_interaction(interaction)
    await context.begin_response(ephemeral=True)
    await context.send(await build_review_reply(context, get_review_text(message), message))


async def build_review_reply(context: RequestContext, text: str, message: discord.Message | None) -> Reply:
    """Return the source messages of `text` that `context.member` can read, with buttons to erase them.

    The reply must be ephemeral. If `message` is the bot's own, the buttons also delete it.
    """
    require_moderator(context.member)
    await context.store.flush()
    readable = get_readable_audience(context)
    # Search this channel's allowed sources first, then the rest, since permissions may have changed.
    local_audience = replace(
        readable, allowed_channel_ids=readable.allowed_channel_ids & context.audience.allowed_channel_ids
    )
    origins = await context.store.scan(moderation.find_origins, text, local_audience)
    origins = origins or await context.store.scan(moderation.find_origins, text, readable)
    max_length = max(MAX_LIST_LENGTH // max(len(origins), 5) - _ATTRIBUTION_LENGTH, 40)
    lines = [f"{number}. {format_origin(origin, max_length)}" for number, origin in enumerate(origins, 1)]
    heading = (
        "I made that from these messages:"
        if origins
        else "I can't trace that to any message in the channels that you can read."
    )
    is_bot_post = message is not None and message.author == context.guild.me
    return Reply(
        f"{heading}\n{format_list(lines)}".strip(),
        view=_ReviewView(origins, message if is_bot_post else None),
    )


def format_origin(origin: moderation.Origin, max_length: int) -> str:
    """Return the author, location, copy count and first `max_length` characters of `origin`."""
    post = origin.post
    author = (
        f"<@{post.user_id}>" if post.user_id else escape_markdown(sanitize_name(post.author or "someone"))
    )
    location = escape_markdown(post.archive) if post.archive else f"<#{post.channel_id}>"
    count_suffix = (
        f" ({copy_count:,} times)"
        if (copy_count := moderation.count_selected_posts(origin.copies)) > 1
        else ""
    )
    return f"{author} in {location}{count_suffix}: {escape_markdown(post.text[:max_length])}"


class _ReviewView(ExpiringView):
    """Components to erase some or all of `origins`, block a phrase, or only delete the bot's `post`."""

    def __init__(self, origins: Sequence[moderation.Origin], post: discord.Message | None) -> None:
        super().__init__(_REVIEW_TIMEOUT_SECONDS)
        self._origins = origins
        self._post = post
        select: discord.ui.Select[_ReviewView] = self.erase_selected
        select.max_values = len(origins)
        for number, origin in enumerate(origins, 1):
            select.add_option(label=f"{number}. {origin.post.text[:90]}", value=str(number))
        for item, is_applicable in (
            (self.erase_selected, len(origins) > 1),
            (self.erase_all, origins),
            (self.delete_post, post),
        ):
            if not is_applicable:
                self.remove_item(item)

    @discord.ui.select(placeholder="Erase only some")
    async def erase_selected(
        self, interaction: discord.Interaction[Any], select: discord.ui.Select[_ReviewView]
    ) -> None:
        await self._erase_and_delete(
            interaction, [self._origins[int(number) - 1] for number in select.values]
        )

    @discord.ui.button(label="Erase them", style=discord.ButtonStyle.danger)
    async def erase_all(
        self, interaction: discord.Interaction[Any], _: discord.ui.Button[_ReviewView]
    ) -> None:
        await self._erase_and_delete(interaction, self._origins)

    @discord.ui.button(label="Block a phrase")
    async def block_phrase(
        self, interaction: discord.Interaction[Any], _: discord.ui.Button[_ReviewView]
    ) -> None:
        await interaction.response.send_modal(_BlockPhraseModal("Block a phrase"))

    @discord.ui.button(label="Just delete the post")
    async def delete_post(
        self, interaction: discord.Interaction[Any], _: discord.ui.Button[_ReviewView]
    ) -> None:
        await self._erase_and_delete(interaction, [])

    async def _erase_and_delete(
        self, interaction: discord.Interaction[Any], origins: Sequence[moderation.Origin]
    ) -> None:
        """Erase `origins`, delete the reviewed post if it is the bot's, and show the result."""
        context = RequestContext.from_interaction(interaction)
        await context.begin_response(ephemeral=True, is_update=True)
        require_moderator(context.member)
        results = []
        if origins:
            erased_count = await erase_matches(
                context, moderation.merge_selections(origin.copies for origin in origins)
            )
            await context.purge_forgotten_text()
            results.append(f"Forgot {format_count(erased_count, 'message')}.")
        if self._post:
            try:
                with suppress(discord.NotFound):
                    await self._post.delete()
                results.append("Deleted my post.")
            except discord.HTTPException:
                results.append("I couldn't delete my post: please delete it by hand.")
        self.stop()
        await context.edit_message(" ".join(results))


class _BlockPhraseModal(ExpiringModal):
    phrases: discord.ui.TextInput[_BlockPhraseModal] = discord.ui.TextInput(
        label="Never say", placeholder="A word or phrase, or several with commas"
    )

    async def on_submit(self, interaction: discord.Interaction[Any], /) -> None:
        context = RequestContext.from_interaction(interaction)
        await context.begin_response(ephemeral=True)
        require_moderator(context.member)
        if not (phrases := split_phrases(self.phrases.value)):
            raise MarkovError("A blocked phrase needs a letter, a digit or an emoji.")
        await context.send_text(await block_phrases(context, phrases))
