"""Send and edit messages. All of the bot's replies pass through this module.

It suppresses link previews, truncates text to Discord's limit, and reports failure by return value. The
client's `allowed_mentions` prevents pings.
"""

import io
import logging
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import aiohttp
import discord

from markov.text.syntax import truncate_text

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 2000

Target = discord.Message | discord.Interaction | discord.abc.Messageable

_COMMAND_PATTERN = re.compile(r"(?<![\\`])`!(?=[a-z])")
_DEFERRED_EPHEMERAL_KEY = "is_deferred_ephemeral"
_REQUEST_ERRORS = (discord.HTTPException, aiohttp.ClientError, OSError)
_TRANSIENT_ERRORS = (discord.DiscordServerError, aiohttp.ClientError, OSError)
_UPLOAD_FAILED_NOTICE = (
    "\n**Discord refused the file.** Try again, or ask an admin to check my Attach Files permission."
)


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    data: bytes
    alt_text: str | None = None
    has_missing_glyphs: bool = False


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """Markdown, with user text escaped. The `!` of a command in backticks becomes the guild's prefix."""
    attachment: Attachment | None = None
    view: discord.ui.View | None = None
    fallback_text: str = ""
    """Replaces `text` if the reply is sent without an attachment, or with one that has missing glyphs."""


async def send_reply(
    target: Target, reply: Reply, prefix: str, *, ephemeral: bool = False
) -> discord.Message | None:
    """Send `reply` to `target` with commands shown under `prefix`. Return None if it could not be sent.

    An `ephemeral` reply is sent only to an unexpired interaction, never to a channel. A transient error is
    retried once. If the attachment cannot be uploaded, the text is sent with a notice.
    """
    nonce = secrets.randbits(64)  # Discord creates one message per nonce, so all attempts share it.
    attachment = reply.attachment if ephemeral or can_attach(target) else None
    has_retried = False
    while True:
        notice = _UPLOAD_FAILED_NOTICE if reply.attachment and not attachment else ""
        text = (
            reply.text
            if attachment and not attachment.has_missing_glyphs
            else reply.fallback_text or reply.text
        )
        options: dict[str, Any] = {
            "content": _format_content(text, prefix, notice),
            "suppress_embeds": True,
        }
        if reply.view:
            options["view"] = reply.view
        if attachment:
            options["file"] = discord.File(
                io.BytesIO(attachment.data), attachment.name, description=attachment.alt_text
            )
        try:
            return await _send_once(target, options, ephemeral, nonce)
        except _REQUEST_ERRORS as error:
            if _is_rate_limit(error):
                continue  # discord.py has waited `retry_after`, but gives up after five attempts.
            log.warning("Sending a reply failed: %s %s.", type(error).__name__, getattr(error, "code", ""))
            is_transient = isinstance(error, _TRANSIENT_ERRORS)
        if is_transient and _is_follow_up(target):
            return None  # The message may have been created, and a follow-up has no nonce.
        if is_transient and not has_retried:
            has_retried = True
        elif attachment:
            attachment = None
        else:
            return None


async def edit_message(
    target: discord.PartialMessage | discord.Interaction,
    text: str,
    prefix: str,
    view: discord.ui.View | None = None,
) -> bool:
    """Replace the text and view of a message, or of an interaction's message. Return False on failure."""
    options: dict[str, Any] = {"content": _format_content(text, prefix), "view": view}
    if type(target) is discord.Message:
        options["suppress"] = True  # `Message.edit` alone re-enables link previews by default.
    try:
        if not isinstance(target, discord.Interaction):
            await target.edit(**options)
        elif target.response.is_done():
            await target.edit_original_response(**options)
        else:
            await target.response.edit_message(**options)
    except _REQUEST_ERRORS:
        return False
    return True


async def defer_response(interaction: discord.Interaction, *, ephemeral: bool) -> None:
    """Defer `interaction` with a loading indicator, and record `ephemeral`, which cannot change later."""
    await interaction.response.defer(ephemeral=ephemeral, thinking=True)
    interaction.extras[_DEFERRED_EPHEMERAL_KEY] = ephemeral


def disable_follow_up_retries(trace_config: aiohttp.TraceConfig) -> None:
    """Make a follow-up raise `aiohttp.ClientError` after a 5xx or an `OSError` in the traced session.

    discord.py would send it again, although the message may have been created and has no nonce.
    """

    async def abort_follow_up(
        session: object,
        context: object,
        params: aiohttp.TraceRequestEndParams | aiohttp.TraceRequestExceptionParams,
    ) -> None:
        is_retryable = (
            params.response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
            if isinstance(params, aiohttp.TraceRequestEndParams)
            else isinstance(params.exception, OSError)
        )
        if is_retryable and params.method == "POST" and "webhooks" in params.url.parts:
            raise aiohttp.ClientError

    trace_config.on_request_end.append(abort_follow_up)
    trace_config.on_request_exception.append(abort_follow_up)


def can_attach(target: Target) -> bool:
    """Return whether the bot has the Attach Files permission for a reply to `target`."""
    if isinstance(target, discord.Interaction):
        return target.app_permissions.attach_files
    return _get_bot_permissions(target).attach_files


def can_send(target: Target) -> bool:
    """Return whether the bot may send a message in the channel of `target`."""
    return has_send_permission(_get_bot_permissions(target), _get_channel(target))


def has_send_permission(permissions: discord.Permissions, channel: object) -> bool:
    """Return whether `permissions` allow sending in `channel`. A locked thread needs Manage Threads."""
    if isinstance(channel, discord.Thread):
        return permissions.send_messages_in_threads and (permissions.manage_threads or not channel.locked)
    return permissions.send_messages


async def _send_once(
    target: Target, options: dict[str, Any], ephemeral: bool, nonce: int
) -> discord.Message | None:
    """Make one attempt to send `options`. An expired interaction falls back to a channel message."""
    if isinstance(target, discord.Interaction) and not target.is_expired():
        return await _send_interaction_response(target, options, ephemeral)
    channel = _get_channel(target)
    # A 403 counts toward Discord's invalid request limit, so check the permission first.
    if ephemeral or not can_send(target) or not isinstance(channel, discord.abc.Messageable):
        return None
    if isinstance(target, discord.Message) and _get_bot_permissions(target).read_message_history:
        options = options | {"reference": target.to_reference(fail_if_not_exists=False)}
    message: discord.Message = await channel.send(**options, nonce=nonce)
    return message


async def _send_interaction_response(
    interaction: discord.Interaction, options: dict[str, Any], ephemeral: bool
) -> discord.Message | None:
    """Send `options` as the initial response, the completion of a deferral, or a follow-up."""
    if not interaction.response.is_done():
        if "file" not in options:
            sent = (await interaction.response.send_message(**options, ephemeral=ephemeral)).resource
            return sent if isinstance(sent, discord.Message) else None
        # An upload could exceed the three-second response deadline.
        await defer_response(interaction, ephemeral=ephemeral)
    is_deferred_ephemeral = interaction.extras.get(_DEFERRED_EPHEMERAL_KEY)
    if is_deferred_ephemeral is None:
        return await interaction.followup.send(**options, ephemeral=ephemeral, wait=True)
    # A public deferral cannot become ephemeral: complete it with a placeholder, and send a follow-up.
    needs_placeholder = ephemeral and not is_deferred_ephemeral
    response_options: dict[str, Any] = {"content": "…"} if needs_placeholder else options
    files = [response_options["file"]] if "file" in response_options else []
    message: discord.Message = await interaction.edit_original_response(
        content=response_options["content"], attachments=files, view=response_options.get("view")
    )
    del interaction.extras[_DEFERRED_EPHEMERAL_KEY]
    if needs_placeholder:
        message = await interaction.followup.send(**options, ephemeral=True, wait=True)
        with suppress(*_REQUEST_ERRORS):  # The reply is delivered, and must not be retried.
            await interaction.delete_original_response()
    return message


def _is_rate_limit(error: Exception) -> bool:
    """Return whether `error` is a 429 from Discord. One without `Via` is a Cloudflare ban."""
    return (
        isinstance(error, discord.HTTPException)
        and error.status == HTTPStatus.TOO_MANY_REQUESTS
        and "Via" in error.response.headers
    )


def _is_follow_up(target: Target) -> bool:
    """Return whether a reply to `target` creates a webhook message, which is not idempotent."""
    return (
        isinstance(target, discord.Interaction)
        and target.response.is_done()
        and _DEFERRED_EPHEMERAL_KEY not in target.extras
    )


def _get_channel(target: Target) -> object:
    return target.channel if isinstance(target, discord.Message | discord.Interaction) else target


def _get_bot_permissions(target: Target) -> discord.Permissions:
    """Return the bot's permissions in the channel of `target`, or only the send permissions if unknown."""
    channel = _get_channel(target)
    is_orphaned_thread = isinstance(channel, discord.Thread) and channel.parent is None
    if (
        isinstance(channel, discord.abc.GuildChannel | discord.Thread)
        and channel.guild.me
        and not is_orphaned_thread
    ):
        return channel.permissions_for(channel.guild.me)
    return discord.Permissions(send_messages=True, send_messages_in_threads=True)


def _format_content(text: str, prefix: str, suffix: str = "") -> str:
    """Return `text` with commands shown under `prefix`, truncated so that `suffix` fits after it."""
    return (
        truncate_text(_COMMAND_PATTERN.sub(lambda _: f"`{prefix}", text), MAX_MESSAGE_LENGTH - len(suffix))
        + suffix
    )
