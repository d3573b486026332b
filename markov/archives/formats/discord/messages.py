"""Discord messages as JSON or table records, from DiscordChatExporter, the API or a bot's database."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import PurePosixPath

from markov.archives.detection import fields, tables
from markov.archives.detection.fields import normalize_keys
from markov.archives.detection.sample import FileSample
from markov.archives.formats.base import Format, ParseContext
from markov.archives.formats.discord.markup import UNKNOWN_ROLE, MarkupRestorer
from markov.archives.input import jsonstream
from markov.archives.input.jsonstream import Record, as_dict, as_list, as_str
from markov.archives.post import UNKNOWN_MENTION, DiscordLocation, RawPost, parse_cell_id, parse_id

EXPORTER_FORMAT_NAME = "discordchatexporter"
# Detects system messages by their text, for exports without a message type.
SYSTEM_MESSAGE = re.compile(
    r"(?:Joined the server|Pinned a message|Started a thread|Left the group|Changed the channel icon"
    r"|Started a call(?: that lasted .{1,40})?|Changed the channel name"
    r"|Added .{1,80} to the group|Removed .{1,80} from the group)\.|Changed the channel name: .{1,100}"
)

_USER_MESSAGE_TYPES = {"default", "reply", "0", "19", "none", "", "text", "message"}
_EXPORTER_FIELDS = {"authorisbot", "authornickname", "inlineemojis", "timestampedited", "callendedtimestamp"}
_API_FIELDS = {"authordiscriminator", "authorglobalname", "mentioneveryone", "guildid", "webhookid"}
_PRIVATE_TYPE_NUMBERS = (1, 3, 12)
_PRIVATE_TYPE_NAME = re.compile(
    r"(?:ChannelType\.)?(?:(?:guild_?)?private(?:_?thread)?|group|(?:group_?)?dm)",
    re.IGNORECASE,
)
_DISCRIMINATOR = re.compile(r"#\d{4}$")
# Matches anywhere in a filename, because uploads and copies are renamed.
_CHANNEL_ID = re.compile(r"(?<!\d)\d{17,19}(?!\d)|(?<=\[)\d{1,16}(?=\])")
_EXPORTED_NAME = re.compile(r"\[\d{17,19}\]|_-_.*_\d{17,19}\b")
_DM_FILENAME = re.compile(r"Direct[ _]Messages[ _]")
_LOCAL_TIME = re.compile(
    r"(\d{1,4}\W{1,2}\w{1,9}\W{1,2}\d{1,4})[.,]? (\d\d?)[:.](\d\d)(?:\s?([AaPp])\W{0,2}[Mm]\.?)?"
)
_PART_SUFFIX = re.compile(r"[ _]\[?part[ _]\d+\]?")


def is_private_channel_type(channel_type: object) -> bool:
    """Return whether `channel_type` is the number or name of a DM, a group DM or a private thread."""
    if not (text := str(channel_type or "").strip()):
        return False
    try:
        return float(text.replace(",", ".")) in _PRIVATE_TYPE_NUMBERS
    except ValueError:
        return bool(_PRIVATE_TYPE_NAME.fullmatch(text))


def build_discord_post(
    text: str,
    author: str,
    user_id: int | None,
    message_id: int | None,
    location: DiscordLocation,
    replied_to_id: int | None = None,
    unix_time: int | None = None,
) -> RawPost:
    """Return a post whose key is derived from `message_id`, so that it is equal across export formats."""
    key = f"discord:{message_id}" if message_id else ""
    return RawPost(text, author, key, "", user_id, message_id, location, None, replied_to_id, unix_time)


def get_sort_key(post: RawPost) -> tuple[int, int]:
    """Return the channel ID and the message ID of `post`, or 0 for either if it is unknown."""
    return (post.location and post.location.channel_id) or 0, post.message_id or 0


def starts_with_bot_mention(text: str, bot_ids: Container[str]) -> bool:
    """Return whether `text` starts with a mention of one of `bot_ids`, which makes it a command."""
    return text.startswith("<@") and text[2:24].lstrip("!").partition(">")[0] in bot_ids


def strip_discriminator(author: str) -> str:
    """Return `author` without surrounding whitespace or a `#1234` suffix."""
    return _DISCRIMINATOR.sub("", author.strip()) if "#" in author else author.strip()


def parse_timestamp(timestamp: str) -> int | None:
    """Return the Unix time of an ISO 8601 or localized `timestamp`, or None. A naive time is read as UTC."""
    with suppress(ValueError, OverflowError):
        if timestamp[10:11] != "T" and (local := _LOCAL_TIME.fullmatch(timestamp)):
            date, hour, minute, meridiem = local.groups("")
            hours = int(hour) % 12 + 12 * (meridiem in "Pp") if meridiem else int(hour)
            return (
                _parse_date(date, month_first=bool(meridiem) and "/" in date)
                + 3600 * hours
                + 60 * int(minute)
            )
        parsed = datetime.fromisoformat(timestamp.strip())
        return int((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp())
    return None


@lru_cache(maxsize=16)
def _parse_date(date: str, month_first: bool) -> int:
    """Return the Unix time of midnight UTC on the localized `date`."""
    from dateutil import parser

    day = parser.parse(date, dayfirst=not month_first and not date[:4].isdecimal(), ignoretz=True)
    return int(day.replace(tzinfo=UTC).timestamp())


def parse_filename_location(sample: FileSample) -> DiscordLocation:
    """Return the location with the channel ID from DiscordChatExporter's filename, if it has one."""
    ids = [] if get_conversation_id(sample) else _CHANNEL_ID.findall(sample.document.path.name)
    return DiscordLocation(parse_id(max(reversed(ids), key=len)) if ids else None)


def get_conversation_id(sample: FileSample) -> str | None:
    """Return the filename without its part number for an export of direct messages, or else None."""
    name = sample.document.path.name
    is_dm = (
        _DM_FILENAME.match(name)
        or _is_dm(as_dict(sample.root_object.get("channel")), as_dict(sample.root_object.get("guild")))
        or re.search(
            r"^Guild: Direct Messages\s*$|<title>Direct Messages - ", sample.text[:2000], re.MULTILINE
        )
    )
    return _PART_SUFFIX.sub("", name) if is_dm else None


def list_sidecars(path: PurePosixPath) -> list[PurePosixPath]:
    """Return the directory to which DiscordChatExporter downloads the attachments of the export at `path`."""
    return [path.parent / f"{path.name}_Files"]


def _is_dm(channel: Record, guild: Record) -> bool:
    type_name = channel.get("type")
    return as_str(type_name).startswith("Direct") or type_name in (1, 3) or guild.get("id") in ("0", "@me")


def _flatten_record(record: object) -> Record:
    """Normalize the keys of `record`, and add those of its author, channel and guild, as in `authorid`."""
    flat = normalize_keys(record)
    for part in ("author", "channel", "guild"):
        if isinstance(inner := flat.get(part), dict):
            for name, value in normalize_keys(inner).items():
                flat[part + name] = value
    return flat


def _get_envelope(sample: FileSample) -> Record:
    """Return the top-level object that encloses the messages, or an empty dict if it is itself a message."""
    return (
        sample.root_object
        if sample.json_layout.prefix or fields.TEXT_NAMES.isdisjoint(normalize_keys(sample.root_object))
        else {}
    )


def _merge_sample_fields(sample: FileSample) -> Record:
    """Return the flattened fields of the first five records, merged into one dict."""
    if table := sample.table:
        records: list[object] = [dict.fromkeys(table.header, "")]
        records += [dict(zip(table.header, row, strict=False)) for row in table.sample_rows[:5]]
    else:
        records = sample.json_layout.records[:5]
    return {name: value for record in records for name, value in _flatten_record(record).items()}


def has_exporter_filename(sample: FileSample) -> bool:
    """Return whether the filename has a channel ID in DiscordChatExporter's naming scheme."""
    return bool(_EXPORTED_NAME.search(sample.document.path.name))


def is_exporter(sample: FileSample) -> bool:
    """Return whether `sample` is DiscordChatExporter JSON, even if reduced to its messages.

    Read as generic JSON, its posts would have no location and would bypass the audience check.
    """
    if all(isinstance(_get_envelope(sample).get(name), dict) for name in ("guild", "channel")):
        return True
    names = _merge_sample_fields(sample).keys()
    has_filename = has_exporter_filename(sample) and names.isdisjoint(_API_FIELDS - {"authordiscriminator"})
    return "content" in names and bool(names & _EXPORTER_FIELDS or has_filename)


def _parse_snowflake(value: object) -> int | None:
    """Return `value` as a Discord ID, or None if it is small enough to be a database row ID."""
    number = parse_id(value)
    return number if number and number > 10**16 else None


def is_dump(sample: FileSample) -> bool:
    """Return whether `sample` has Discord messages from the API or from a bot's database."""
    sample_fields = _merge_sample_fields(sample)
    channel_id, author_id, guild_id = (
        _parse_snowflake(sample_fields.get(name)) for name in ("channelid", "authorid", "guildid")
    )
    if "content" in sample_fields:
        return bool(sample_fields.keys() & _API_FIELDS or channel_id or author_id)
    return not fields.TEXT_NAMES.isdisjoint(sample_fields) and bool(channel_id or guild_id)


def _find_text_field(sample_fields: Record, field: str | None) -> str:
    """Return the first in `sample_fields` of: `field`, `content`, and any other known text field name."""
    names = (
        fields.normalize_name(field or "content"),
        "content",
        *filter(fields.TEXT_NAMES.__contains__, sample_fields),
    )
    return next((name for name in names if name in sample_fields), "content")


def _iter_records(sample: FileSample, text_field: str) -> Iterator[Record]:
    """Yield the flattened records of a JSON file or a table. `text_field` is the table's text column."""
    if not (table := sample.table):
        prefix = (
            "messages.item"
            if isinstance(_get_envelope(sample).get("messages"), list)
            else sample.json_layout.prefix
        )
        yield from map(_flatten_record, jsonstream.iter_records(sample.document, prefix))
        return
    id_names = [name for name in table.column_names if name.endswith("id")]
    for record in tables.iter_records(sample.document, table, text_field):
        for name in id_names:
            record[name] = parse_cell_id(record[name])
        yield record


def _read_header(sample: FileSample) -> tuple[Record, Record]:
    """Return the export's channel and guild objects, scanning the file if they follow the messages."""
    envelope = _get_envelope(sample)
    parts = {name: dict(as_dict(envelope.get(name))) for name in ("channel", "guild")}
    if "messages" in envelope and not envelope.keys() >= parts.keys():
        for prefix, _, value in jsonstream.iter_events(sample.document):
            if prefix in ("channel.id", "channel.type", "channel.categoryId", "guild.id"):
                part, name = prefix.split(".")
                parts[part][name] = value
    return parts["channel"], parts["guild"]


def _build_location(sample: FileSample, channel: Record, guild: Record) -> DiscordLocation:
    """Return the location that the export's `channel` and `guild` objects give, or else its filename."""
    channel_id, guild_id = parse_id(channel.get("id")), parse_id(guild.get("id"))
    if _is_dm(channel, guild):
        return DiscordLocation(None)
    if channel_id and as_str(channel.get("type")).endswith("Thread"):
        # The exporter writes a thread's parent channel as its category.
        return DiscordLocation(parse_id(channel.get("categoryId")) or channel_id, channel_id, guild_id)
    return DiscordLocation(channel_id or parse_filename_location(sample).channel_id, None, guild_id)


def _is_truthy(flag: object) -> bool:
    """Return whether the JSON value or CSV cell `flag` is true or non-empty."""
    return bool(flag) and str(flag).lower() not in ("false", "0", "null", "none", "[]")


def _get_skip_reason(message: Record, text: str) -> str | None:
    """Return "bot", "system", "forward" or "media" if the flattened `message` is not a user's text."""
    get = message.get
    flag = get("authorisbot") or get("authorbot") or get("isbot") or get("bot")
    if _is_truthy(flag) or _is_truthy(get("webhookid")):
        return "bot"
    type_name = str(get("type")).lower().removeprefix("messagetype.").removesuffix(".0")
    if type_name not in _USER_MESSAGE_TYPES or (
        "type" not in message and SYSTEM_MESSAGE.fullmatch(text.strip())
    ):
        return "system"
    reference = as_dict(get("reference") or get("messagereference"))
    if (
        get("forwardedmessage")
        or _is_truthy(get("messagesnapshots"))
        or reference.get("type") in ("Forward", 1)
    ):
        return "forward"
    if not text.strip() and (get("attachments") or get("stickers") or get("stickeritems")):
        return "media"
    return None


def _get_replied_to_id(message: Record) -> int | None:
    if reference := message.get("reference") or message.get("messagereference"):
        return parse_id(normalize_keys(reference).get("messageid"))
    return parse_id(message.get("messagereferencemessageid"))


def read_messages(sample: FileSample, context: ParseContext, is_rendered: bool) -> Iterator[RawPost]:
    """Yield the user messages of a file as posts.

    `is_rendered` means that mentions and emoji are in display form, and must be restored to raw markup.
    """
    channel, guild = _read_header(sample)
    default_location = _build_location(sample, channel, guild)
    sample_fields = _merge_sample_fields(sample)
    text_field = _find_text_field(sample_fields, context.field)
    lists_mentions = "mentions" in sample_fields and not sample.table
    markup = MarkupRestorer(UNKNOWN_ROLE if lists_mentions else UNKNOWN_MENTION)
    is_private_thread = channel.get("type") in ("GuildPrivateThread", 12)
    seen_user_ids: set[int | None] = set()
    for message in _iter_records(sample, text_field):
        get = message.get
        text = as_str(get(text_field))
        is_private = is_private_thread or is_private_channel_type(get("channeltype"))
        if reason := "private" if is_private else _get_skip_reason(message, text):
            context.skipped[reason] += 1
            continue
        author = strip_discriminator(
            as_str(get("authorusername") or get("authorname") or get("author") or get("username"))
        )
        user_id = parse_id(get("authorid") or get("userid"))
        mentioned = list(map(as_dict, as_list(mentions)[:100])) if (mentions := get("mentions")) else []
        if is_rendered:
            if not lists_mentions:
                markup.add_member(author, user_id)
            if user_id not in seen_user_ids or mentioned or ":" in text:
                _register_names(markup, message, mentioned)
                seen_user_ids.add(user_id)
            text = markup.restore_markup(text)
        if mentioned and starts_with_bot_mention(
            text, {str(member.get("id")) for member in mentioned if member.get("isBot") or member.get("bot")}
        ):
            context.skipped["command"] += 1
            continue
        channel_id = parse_id(get("channelid"))
        location = (
            DiscordLocation(channel_id, None, _parse_snowflake(get("guildid")))
            if channel_id and channel_id != default_location.thread_id
            else default_location
        )
        message_id = (parse_id if is_rendered else _parse_snowflake)(get("messageid") or get("id"))
        time = None if message_id else parse_timestamp(as_str(get("date") or get("timestamp")))
        yield build_discord_post(
            text, author, user_id, message_id, location, _get_replied_to_id(message), time
        )


def _register_names(markup: MarkupRestorer, message: Record, mentioned: list[Record]) -> None:
    """Add the roles, the `mentioned` members and the custom emoji of `message` to `markup`."""
    markup.add_roles(message.get("authorroles"))
    for member in mentioned:
        markup.add_roles(member.get("roles"))
        name = as_str(member.get("name"))
        for display_name in (
            name,
            as_str(member.get("nickname")),
            f"{name}#{as_str(member.get('discriminator'))}",
        ):
            markup.add_member(display_name, parse_id(member.get("id")))
    for reaction in as_list(message.get("reactions")):
        markup.add_emoji(as_dict(reaction).get("emoji"))
    for emoji in as_list(message.get("inlineemojis")):
        markup.add_emoji(emoji)


RECORDS = Format(
    EXPORTER_FORMAT_NAME,
    is_exporter,
    partial(read_messages, is_rendered=True),
    list_sidecars,
    get_conversation_id,
    is_chat=True,
)
DUMP = Format(
    "discord",
    is_dump,
    partial(read_messages, is_rendered=False),
    get_conversation_id=get_conversation_id,
    sort_key=get_sort_key,
    is_chat=True,
)
