"""Discord's personal data package: one user's messages, with a directory per channel."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from markov.archives.detection import tables
from markov.archives.detection.fields import normalize_keys
from markov.archives.detection.sample import FileSample
from markov.archives.formats.base import Format, ParseContext
from markov.archives.formats.discord.messages import (
    build_discord_post,
    get_sort_key,
    is_private_channel_type,
    parse_timestamp,
)
from markov.archives.input import jsonstream
from markov.archives.input.document import Document
from markov.archives.input.jsonstream import Record, as_dict, as_str
from markov.archives.post import DiscordLocation, RawPost, parse_cell_id, parse_id

_FIELDS = {"id", "timestamp", "contents"}
_CHANNEL_DIRECTORY = re.compile(r"c(\d+)|(\d{17,19})")
_THREAD_TYPES = (10, 11, "10", "11", "PUBLIC_THREAD", "ANNOUNCEMENT_THREAD", "NEWS_THREAD")


def is_package(sample: FileSample) -> bool:
    if sample.json_values == [[]]:
        return sample.document.path.name == "messages.json"
    names = set(sample.table.column_names if sample.table else normalize_keys(sample.first_record))
    return names >= _FIELDS or names == {"timestamp", "contents", "attachments"}


def list_sidecars(path: PurePosixPath) -> list[PurePosixPath]:
    """Return the metadata files next to `path`, and the package's root directory if it can be inferred."""
    metadata_paths = [path.parent / name for name in ("channel.json", "index.json", "user.json")]
    return (
        [*metadata_paths, path.parent.parent.parent]
        if _CHANNEL_DIRECTORY.fullmatch(path.parent.name)
        else metadata_paths
    )


def read_package(sample: FileSample, context: ParseContext) -> Iterator[RawPost]:
    """Yield one channel's messages, unless it is private or in a guild other than `context.guild_id`."""
    directory = sample.document.path.parent
    channel = _load_json(context.find_document(directory / "channel.json"))
    match = _CHANNEL_DIRECTORY.fullmatch(directory.name)
    channel_id = parse_id(channel.get("id")) or (parse_id(match[1] or match[2]) if match else None)
    guild_id = parse_id(as_dict(channel.get("guild")).get("id"))
    location = DiscordLocation(
        channel_id, channel_id if channel.get("type") in _THREAD_TYPES else None, guild_id
    )
    skip_reason = None
    if _is_private(channel) or (
        not channel and channel_id in context.load_cached(_load_dm_ids, directory.parent)
    ):
        skip_reason = "private"
    elif context.guild_id is not None and channel and guild_id != context.guild_id:
        skip_reason = "other-server"
    account = context.load_cached(_load_account, directory.parent.parent)
    author, user_id = as_str(account.get("username")), parse_id(account.get("id"))
    for message_id, time, text, attachments in _iter_messages(sample):
        if reason := skip_reason or ("media" if attachments and not text.strip() else None):
            context.skipped[reason] += 1
        else:
            unix_time = None if message_id else parse_timestamp(time)
            yield build_discord_post(text, author, user_id, message_id, location, unix_time=unix_time)


def _iter_messages(sample: FileSample) -> Iterator[tuple[int | None, str, str, object]]:
    """Yield `(message_id, timestamp, text, attachments)` from a CSV or JSON messages file."""
    if sample.table:
        for cells in tables.iter_records(sample.document, sample.table, "contents"):
            attachments = cells.get("attachments", "").strip()
            yield parse_cell_id(cells.get("id", "")), cells["timestamp"], cells["contents"], attachments
    else:
        for record in map(normalize_keys, jsonstream.iter_records(sample.document, "item")):
            time, text = as_str(record.get("timestamp")), as_str(record.get("contents"))
            yield parse_id(record.get("id")), time, text, record.get("attachments")


def _is_private(channel: Record) -> bool:
    return is_private_channel_type(channel.get("type")) or (
        "recipients" in channel and "guild" not in channel
    )


def _load_json(document: Document | None) -> Record:
    """Parse all of a small JSON object, so that a corrupt file raises instead of making a DM look public."""
    return as_dict(next(jsonstream.iter_items(document, ""), None)) if document else {}


def _load_dm_ids(context: ParseContext, directory: PurePosixPath) -> set[int]:
    """Return the IDs of the channels that `index.json` in `directory` lists as direct messages."""
    names = _load_json(context.find_document(directory / "index.json"))
    dm_ids = (parse_id(key) for key, name in names.items() if as_str(name).startswith("Direct Message"))
    return set(filter(None, dm_ids))


def _load_account(context: ParseContext, package: PurePosixPath) -> Record:
    """Return the leading fields of the package's `user.json`, or an empty dict."""
    # The directory name is localized. The file can be many megabytes, but starts with the ID.
    for document in context.find_by_name("user.json"):
        if document.is_explicit or document.path.parent.parent == package:
            return FileSample(document).root_object
    return {}


PACKAGE = Format(
    "discord-package", is_package, read_package, list_sidecars, sort_key=get_sort_key, is_chat=True
)
