"""The setup panel's overview, and the pages for mutes, chatter, roles, prefix and cooldown."""

import re
import time

from bot.audience import INVALIDATED_OVERRIDE
from bot.core.config_updates import set_prefix
from bot.core.messaging import Reply
from bot.exts.admin.setup.audience import build_audience_page, list_local_proposals
from bot.exts.admin.setup.learning import build_learning_page, describe_learned_channels
from bot.exts.admin.setup.panel import (
    Panel,
    PanelModal,
    build_button,
    build_channel_select,
    build_overview_button,
    build_page,
    build_role_select,
    build_select,
    format_mentions,
    register_step,
)
from bot.exts.admin.setup.schedules import build_schedules_page, describe_schedules
from bot.formatting.text import format_count, format_list
from bot.guilds.audience_overrides import AUDIENCE_OVERRIDES
from bot.guilds.config import (
    ALL_CHANNELS_ID,
    ALLOWED_ROLE_IDS,
    BLOCK_SLURS,
    CHATTER_PERCENTAGES,
    COOLDOWN_SECONDS,
    MUTES,
    NEVER_EXPIRES,
    Mutes,
    set_chatter_percentage,
)
from markov.errors import MarkovError
from markov.queries import summary

_CHATTER_LABELS = {
    0: "Never",
    **{percentage: f"On {percentage}% of the messages" for percentage in (1, 2, 5, 10, 25)},
}
_MAX_COOLDOWN_SECONDS = 3600


@register_step("overview")
async def build_overview_page(panel: Panel) -> Reply:
    has_chat, blocks_slurs = not panel.bot.settings.archives_only, panel.records[BLOCK_SLURS]
    archives = await panel.context.store.read(summary.get_archive_sizes, panel.context.audience)
    lines = [
        f"**Learning:** {describe_learned_channels(panel) if has_chat else 'archives only, and no chat'}",
        f"**Archives:** {len(archives) or 'none'} here. `!feed` with a file adds one.",
        f"**Audience:** {await _describe_audience(panel)}",
        f"**Talking:** {_describe_mutes(panel)}",
        f"**Chatter:** {_describe_chatter(panel)}" if has_chat else "",
        f"**Schedules:** {describe_schedules(panel)}",
        f"**Who may use me:** {_describe_roles(panel)}",
        "**Prefix:** commands look like `!tweet`" if has_chat else "",
        f"**Cooldown:** {panel.guild_state.cooldown_seconds:g} s between a member's requests",
        f"**Slurs:** {'blocked' if blocks_slurs else 'not blocked'}. `!block` blocks other words.",
    ]
    return build_page(
        lines,
        build_button("Learning", build_learning_page) if has_chat else None,
        build_button("Audience", build_audience_page),
        build_button("Talking", build_mute_page),
        build_button("Chatter", build_chatter_page) if has_chat else None,
        build_button("Schedules", build_schedules_page),
        build_button("Roles", build_roles_page),
        build_button("Prefix and cooldown" if has_chat else "Cooldown", show_preferences_modal),
        build_button("Allow slurs", set_slur_blocking, "allow")
        if blocks_slurs
        else build_button("Block slurs", set_slur_blocking),
    )


async def _describe_audience(panel: Panel) -> str:
    proposals = await list_local_proposals(panel)
    unused = format_mentions(source for proposal in proposals for source in proposal.sources)
    overrides = panel.records[AUDIENCE_OVERRIDES]
    override_targets = panel.format_channels(
        target_id
        for target_id, source_overrides in overrides.items()
        if set(source_overrides.values()) != {INVALIDATED_OVERRIDE}
    )
    parts = [
        unused and f"I keep the words of {unused} out of this channel",
        override_targets and f"exceptions allowed in {override_targets}",
    ]
    return "; ".join(filter(None, parts)) or "a private channel's words stay private"


@register_step("set_slurs")
async def set_slur_blocking(panel: Panel) -> Reply:
    """Allow slurs if `panel.detail` is `allow`, or else block them."""
    await panel.records.update(BLOCK_SLURS, lambda _: panel.detail != "allow")
    return await build_overview_page(panel)


def _describe_mutes(panel: Panel) -> str:
    mutes, now = panel.records[MUTES], time.time()
    all_muted = now < mutes.default_expiry
    others = panel.format_channels(
        channel_id for channel_id in mutes.expiries if mutes.is_muted(channel_id, now) != all_muted
    )
    if not all_muted:
        return f"everywhere{others and f' but {others}'}"
    until = f", until <t:{mutes.default_expiry:.0f}:f>" * (mutes.default_expiry < NEVER_EXPIRES)
    return f"{f'only in {others}' if others else 'nowhere'}{until}"


@register_step("talking_page")
async def build_mute_page(panel: Panel) -> Reply:
    if selected := panel.selected_channels:
        choices = {"only": "Talk only in these", "mute": "Mute these", "unmute": "Unmute these"}
    else:
        choices = {"unmute": "Talk everywhere", "mute": "Mute everywhere"}
    return build_page(
        [
            f"**Talking:** {_describe_mutes(panel)}",
            "-# Where I am muted I still learn. `!mute 2h` mutes me for two hours.",
        ],
        build_channel_select("Choose channels", build_mute_page, selected),
        *(build_button(label, set_mutes, choice) for choice, label in choices.items()),
        build_overview_button(),
    )


@register_step("set_talking")
async def set_mutes(panel: Panel) -> Reply:
    """Apply `panel.detail` to the selected channels, or to all if none is selected.

    It is `mute`, `unmute`, or `only`, which unmutes the selected channels and mutes all others.
    """
    channel_ids, expiry = panel.selected_ids_or_none, NEVER_EXPIRES if panel.detail == "mute" else 0
    is_exclusive = panel.detail == "only"
    await panel.records.update(
        MUTES,
        lambda current: (Mutes(NEVER_EXPIRES) if is_exclusive else current).set_expiry(channel_ids, expiry),
    )
    return await build_mute_page(panel)


def _describe_chatter(panel: Panel) -> str:
    percentages = dict(panel.records[CHATTER_PERCENTAGES])
    default_percentage = percentages.pop(ALL_CHANNELS_ID, 0)
    parts = [
        f"{percentage:g}% in {names}"
        for percentage in sorted(set(percentages.values()) - {default_percentage}, reverse=True)
        if (
            names := panel.format_channels(
                channel_id for channel_id in percentages if percentages[channel_id] == percentage
            )
        )
    ]
    if default_percentage:
        parts.append(f"{default_percentage:g}% {'elsewhere' if parts else 'everywhere'}")
    return format_list(parts, "; ", max_length=300) or "off"


@register_step("chatter_page")
async def build_chatter_page(panel: Panel) -> Reply:
    selected = panel.selected_channels
    return build_page(
        [
            f"**Chatter:** {_describe_chatter(panel)}",
            "-# How often I reply to a message that is not addressed to me.",
        ],
        build_channel_select("Choose channels", build_chatter_page, selected),
        build_select(f"Chime in {'there' if selected else 'everywhere'}", set_chatter_rate, _CHATTER_LABELS),
        build_overview_button(),
    )


@register_step("set_share")
async def set_chatter_rate(panel: Panel) -> Reply:
    """Set the selected percentage for the selected channels, or for all if none is selected."""
    percentage = float(panel.values[0])
    await panel.records.update(
        CHATTER_PERCENTAGES,
        lambda current: set_chatter_percentage(current, panel.selected_ids_or_none, percentage),
    )
    return await build_chatter_page(panel)


def _describe_roles(panel: Panel) -> str:
    if not (role_ids := panel.records[ALLOWED_ROLE_IDS]):
        return "everyone"
    roles = [role.mention for role in panel.guild.roles if role.id in role_ids]
    return format_list(["moderators", *roles], ", ", max_length=200)


@register_step("roles_page")
async def build_roles_page(panel: Panel) -> Reply:
    selected = [role for role in panel.guild.roles if role.id in panel.records[ALLOWED_ROLE_IDS]]
    return build_page(
        [
            f"**Who may use me:** {_describe_roles(panel)}",
            "-# `!optout` and `!privacy` always work for everyone.",
        ],
        build_role_select("Limit me to roles", set_roles, selected),
        build_button("Everyone", set_roles, "none") if panel.records[ALLOWED_ROLE_IDS] else None,
        build_overview_button(),
    )


@register_step("set_roles")
async def set_roles(panel: Panel) -> Reply:
    """Restrict commands to the selected roles. An empty selection allows everyone."""
    await panel.records.update(ALLOWED_ROLE_IDS, lambda _: frozenset(map(int, panel.values)))
    return await build_roles_page(panel)


@register_step("typed_form")
async def show_preferences_modal(panel: Panel) -> None:
    fields = {"Seconds between a member's requests": f"{panel.guild_state.cooldown_seconds:g}"}
    if not panel.bot.settings.archives_only:
        fields["Prefix"] = panel.guild_state.prefix
    await panel.show_modal(PanelModal("Preferences", fields, _submit_preferences))


async def _submit_preferences(panel: Panel, cooldown: str, prefix: str | None = None) -> Reply:
    """Validate and save the modal's values. `prefix` is None in archives-only mode."""
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(?:s|secs?|seconds?)?", cooldown.lower())
    if match is None or (seconds := float(match[1].replace(",", "."))) > _MAX_COOLDOWN_SECONDS:
        raise MarkovError(
            f"Give a cooldown from 0 to {format_count(_MAX_COOLDOWN_SECONDS, 'second')}. Nothing has changed."
        )
    if prefix not in (None, panel.guild_state.prefix):
        await set_prefix(panel.context, prefix)
    custom_cooldown = None if seconds == panel.bot.settings.cooldown_seconds else seconds
    await panel.records.update(COOLDOWN_SECONDS, lambda _: custom_cooldown)
    return await build_overview_page(panel)
