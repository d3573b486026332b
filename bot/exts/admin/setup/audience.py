"""The audience page: which source channels a target channel may use, and overrides for the others."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import discord
from discord import ButtonStyle

from bot.audience import (
    INVALIDATED_OVERRIDE,
    VOICE_GUESTS_ID,
    AudienceOverride,
    DenialReason,
    can_read_history,
    get_restrictions,
)
from bot.channels import ParentChannel, can_bot_view
from bot.core.context import ChannelContext
from bot.core.diagnostics import NO_POST_ERRORS, explain_no_post
from bot.core.messaging import Reply, Target, can_send
from bot.core.post_messages import build_post_reply
from bot.exts.admin.setup.panel import (
    Panel,
    build_button,
    build_channel_select,
    build_overview_button,
    build_page,
    format_mentions,
    register_step,
)
from bot.formatting.text import escape_markdown, format_list
from bot.guilds.audience_overrides import AUDIENCE_OVERRIDES, add_overrides, remove_overrides
from bot.ingest.rules import can_bot_read, get_learned_channels
from markov.errors import MarkovError
from markov.generation.request import PostRequest

FIRST_POST_NOTICE = "My first post is below. `!tweet` makes more, and you can just mention me."

_STAFF_PERMISSIONS = discord.Permissions(
    manage_messages=True, manage_guild=True, kick_members=True, ban_members=True
)
_DENIAL_MESSAGES = {
    DenialReason.HIDDEN_FROM_BOT: "I can't see {}. If I should, give me View Channel there.",
    DenialReason.AGE_RESTRICTED: "Age-restricted, so never used here: {}.",
    DenialReason.SPOILER_CHANNEL: "Marked as spoilers, so never used here: {}.",
}


@dataclass(frozen=True, slots=True)
class OverrideProposal:
    """Source channels that one and the same `override` would allow in `target`.

    `can_allow` is True if the admin can read the sources. `post_count` is their total number of posts.
    """

    target: ParentChannel
    sources: list[ParentChannel]
    override: AudienceOverride
    can_allow: bool
    post_count: int

    @property
    def fingerprint(self) -> str:
        """A hash for the button's `custom_id`, so that a click grants only the override that was shown."""
        fields = (
            sorted(channel.id for channel in self.sources),
            sorted(self.override.unauthorized_reader_ids),
            sorted(self.override.source_grants),
        )
        return sha256(repr(fields).encode()).hexdigest()[:16]

    @property
    def is_for_staff(self) -> bool:
        """Whether every role that can view the sources has a moderation permission."""
        roles = map(self.target.guild.get_role, self.override.source_viewer_ids)
        return all(role is None or role.permissions.value & _STAFF_PERMISSIONS.value for role in roles)

    def is_likely_private(self, usable_post_count: int) -> bool:
        """Return whether setup should not suggest this override unprompted.

        That applies to staff channels, and to channels closed to @everyone that have fewer posts than
        `usable_post_count`, the number that the target can already use.
        """
        excludes_everyone = self.target.guild.id in self.override.unauthorized_reader_ids
        return self.is_for_staff or (excludes_everyone and self.post_count < usable_post_count)


@dataclass(frozen=True, slots=True)
class AudienceReport:
    """The source channels visible to the admin, grouped by whether one target channel may use them."""

    allowed: list[ParentChannel]
    denied: dict[DenialReason, list[ParentChannel]]
    proposals: list[OverrideProposal]
    """Sorted by descending post count, with staff channels last."""


async def build_audience_report(panel: Panel, target: ParentChannel) -> AudienceReport:
    """Classify each channel that is learned or has stored posts as a source for `target`."""
    has_chat = not panel.bot.settings.archives_only
    post_counts: Counter[int] = Counter()
    for source_row in await panel.context.store.read(lambda snapshot: snapshot.sources):
        if source_row.channel_id and (has_chat or source_row.archive):
            post_counts[source_row.channel_id] += source_row.post_count
    learned = get_learned_channels(panel.guild, panel.guild_state) if has_chat else []
    denials = get_restrictions(target, panel.records[AUDIENCE_OVERRIDES])
    allowed_sources: list[ParentChannel] = []
    denied: defaultdict[DenialReason, list[ParentChannel]] = defaultdict(list)
    sources_by_override: defaultdict[tuple[AudienceOverride, bool], list[ParentChannel]] = defaultdict(list)
    for source in panel.filter_visible(
        dict.fromkeys([*dict(post_counts.most_common()), *(channel.id for channel in learned)])
    ):
        match denials.get(source.id, DenialReason.HIDDEN_FROM_BOT):
            case DenialReason() as reason:
                denied[reason].append(source)
            case AudienceOverride() as override:
                sources_by_override[override, can_read_history(panel.admin, source)].append(source)
            case None:
                allowed_sources.append(source)
    proposals = [
        OverrideProposal(
            target, sources, override, can_allow, sum(post_counts[source.id] for source in sources)
        )
        for (override, can_allow), sources in sources_by_override.items()
    ]
    proposals.sort(key=lambda proposal: (proposal.is_for_staff, -proposal.post_count))
    return AudienceReport(allowed_sources, denied, proposals)


async def list_local_proposals(panel: Panel) -> list[OverrideProposal]:
    """Return the override proposals for the channel in which `panel` is open."""
    return (await build_audience_report(panel, panel.channel)).proposals if panel.channel else []


@register_step("audience_page")
async def build_audience_page(panel: Panel) -> Reply:
    """Return the audience page. `panel.detail` is empty, `TARGET_ID` or `TARGET_ID-PROPOSAL_INDEX`."""
    target, index = _get_target_channel(panel), int(_get_detail_suffix(panel) or 0)
    if not can_bot_view(target):
        reason_text = _DENIAL_MESSAGES[DenialReason.HIDDEN_FROM_BOT].format(target.mention)
        lines = [f"{reason_text} Until then, my posts there use archives only."]
        return build_page(lines, _build_target_select(), build_overview_button())
    report = await build_audience_report(panel, target)
    overrides = panel.records[AUDIENCE_OVERRIDES].get(target.id, {})
    lines, components = [], []
    # The proposal comes first, so that truncation to Discord's message length cannot remove it.
    if proposals := report.proposals:
        index %= len(proposals)
        lines += await describe_proposal(panel, proposals[index])
        components.append(build_allow_button(proposals[index]))
    lines.append(f"**Used in {target.mention}:** {format_mentions(report.allowed) or 'no channel'}")
    if overridden := [
        source
        for source in report.allowed
        if overrides.get(source.id, INVALIDATED_OVERRIDE) != INVALIDATED_OVERRIDE
    ]:
        covered = frozenset[int]().union(
            *(overrides[source.id].unauthorized_reader_ids for source in overridden)
        )
        lines.append(
            f"Allowed anyway: {format_mentions(overridden)}, for {await _format_readers(panel, covered)}."
        )
    lines += [
        _DENIAL_MESSAGES[reason].format(format_mentions(sources)) for reason, sources in report.denied.items()
    ]
    if unread := [source for source in report.allowed if not can_bot_read(source)]:
        lines.append(
            f"I may not read the history of {format_mentions(unread)}: that needs Read Message History."
        )
    if len(proposals) > 1:
        label = f"Next ({index + 1} of {len(proposals)})"
        components.append(build_button(label, build_audience_page, f"{target.id}-{index + 1}"))
    if overrides:
        components.append(build_button("Withdraw", revoke_overrides, target.id))
    return build_page(lines, *components, build_overview_button(), _build_target_select())


async def describe_proposal(panel: Panel, proposal: OverrideProposal) -> list[str]:
    """Return the lines that name the blocked sources and the readers who lack access to them."""
    target, override = proposal.target, proposal.override
    sources = format_mentions(proposal.sources)
    them = sources if len(proposal.sources) == 1 else "those channels"
    overrides = panel.records[AUDIENCE_OVERRIDES].get(target.id, {})
    viewers = override.source_viewer_ids - {panel.guild.id}
    open_to = f" (open to {await _format_readers(panel, viewers)})" if viewers else ""
    return [
        f"**I keep the words of {sources}{open_to} out of {target.mention}.**",
        f"Can read {target.mention} but not {them}: "
        f"{await _format_readers(panel, override.unauthorized_reader_ids, max_length=700)}.",
        "The exception that an admin allowed has lapsed, because the permissions changed."
        * any(source.id in overrides for source in proposal.sources),
        "If that is private on purpose, there is nothing to do. "
        + (
            f"If not, **Allow anyway** lets them see posts made from {them}.\n"
            "-# It covers only those named, and ends if anyone else is shut out."
            if proposal.can_allow
            else f"Only an admin who can read {them} may make an exception."
        ),
    ]


def build_allow_button(proposal: OverrideProposal, *, then_post: bool = False) -> discord.ui.Item[Any] | None:
    """Return the button that grants `proposal`, or None if the admin may not grant it.

    With `then_post`, the click also sends the first post.
    """
    if not proposal.can_allow:
        return None
    detail = f"{proposal.target.id}-{proposal.fingerprint}"
    return build_button(
        "Allow anyway", grant_override_and_post if then_post else grant_override, detail, ButtonStyle.danger
    )


@register_step("allow")
async def grant_override(panel: Panel) -> Reply:
    """Grant the proposal that `panel.detail` (`TARGET_ID-FINGERPRINT`) identifies, if it is still current.

    The result page omits the next proposal, so that a double click cannot grant it unread.
    """
    target = _get_target_channel(panel)
    proposals = (await build_audience_report(panel, target)).proposals
    proposal = next(
        (entry for entry in proposals if entry.fingerprint == _get_detail_suffix(panel) and entry.can_allow),
        None,
    )
    if proposal is None:
        raise MarkovError("The permissions changed meanwhile, so I allowed nothing. Open `!setup` again.")
    source_ids = [source.id for source in proposal.sources]
    await panel.records.update(
        AUDIENCE_OVERRIDES, lambda current: add_overrides(current, target.id, source_ids, proposal.override)
    )
    return build_page(
        [f"Allowed: I now use {format_mentions(proposal.sources)} in {target.mention}."],
        build_button("Audience", build_audience_page, target.id),
        build_button("Withdraw", revoke_overrides, target.id),
        build_overview_button(),
    )


@register_step("allow_and_post")
async def grant_override_and_post(panel: Panel) -> Reply:
    reply = await grant_override(panel)
    return Reply(
        f"{reply.text}\n{await send_first_post(panel.public_context) or FIRST_POST_NOTICE}", view=reply.view
    )


@register_step("withdraw")
async def revoke_overrides(panel: Panel) -> Reply:
    """Remove all overrides of the target channel."""
    target = _get_target_channel(panel)
    await panel.records.update(AUDIENCE_OVERRIDES, lambda current: remove_overrides(current, target.id))
    return await build_audience_page(panel)


async def send_first_post(context: ChannelContext) -> str | None:
    """Generate a post and send it to `context.channel`. Returns None, or the reason for a failure."""
    if context.is_muted:
        return "I am muted here, so I made no first post. Try `!tweet` where I may talk."
    if not (isinstance(context.channel, Target) and can_send(context.channel)):
        return "I may not post here. Give me View Channel and Send Messages, then try `!tweet`."
    try:
        sent = await context.send(build_post_reply(await context.chain.generate_post(PostRequest())))
    except NO_POST_ERRORS as error:
        return await explain_no_post(context, error)
    return None if sent else "Discord refused my first post. Try `!tweet`."


def _get_target_channel(panel: Panel) -> ParentChannel:
    """Return the channel just selected, else the one in `panel.detail`, else the panel's own channel."""
    if panel.values:
        return panel.selected_channels[0]
    raw_id = panel.detail.partition("-")[0]
    if target := next(iter(panel.filter_visible([int(raw_id)])), None) if raw_id else panel.channel:
        return target
    raise MarkovError("That channel is gone, or one of us can't see it.")


def _get_detail_suffix(panel: Panel) -> str:
    """Return the part of `panel.detail` after the target channel's ID."""
    return panel.detail.partition("-")[2]


def _build_target_select() -> discord.ui.Item[Any]:
    return build_channel_select("Look at another channel", build_audience_page, max_values=1)


async def _format_readers(panel: Panel, reader_ids: Collection[int], max_length: int = 250) -> str:
    """List the roles and members in `reader_ids`, within `max_length` characters."""
    names = {panel.guild.id: "@everyone", VOICE_GUESTS_ID: "voice guests"}
    names |= {role.id: role.mention for role in panel.guild.roles if not role.is_default()}
    # A client that has not cached a member shows their mention as a number, so use names.
    members = await panel.context.fetch_member_names(
        [reader_id for reader_id in reader_ids if reader_id not in names], strict=False
    )
    names |= {member_id: f"@{escape_markdown(name)}" for member_id, name in members.items()}
    return format_list(
        [names.get(reader_id, f"<@{reader_id}>") for reader_id in sorted(reader_ids)],
        ", ",
        max_length=max_length,
    )
