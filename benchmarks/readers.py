"""Time each archive reader on a generated file."""

import csv
import gzip
import json
import random
import sys
import tempfile
import textwrap
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from html import escape
from itertools import chain, islice
from pathlib import Path

import psutil

from benchmarks.measure import MB, print_row, print_table_header, run_in_subprocess
from markov.archives import Archive

_DEFAULT_MEGABYTES = 10

type Post = tuple[int, str, str]  # Number, author and text.
type Posts = Iterable[Post]
type Render = Callable[[Posts], Iterator[str]]

FIRST_ID = 1_100_000_000_000_000_001
RULE = "=" * 62
VOCABULARY = (
    "the a of and to in is it that was for on are with they at be this have from or one had by word but "
    "not what all were when your can said there use each which she how their will kettle teapot biscuit "
    "afternoon perhaps never café naïve don't well, yes, R&D чай 👍"
)


def generate_posts(seed: int = 0) -> Iterator[Post]:
    """Yield an infinite sequence of synthetic posts of about 60 characters each."""
    rng = random.Random(seed)
    words = VOCABULARY.split()
    texts = [" ".join(rng.choices(words, k=rng.randint(2, 22))) for _ in range(20_011)]
    for number in range(sys.maxsize):
        yield number, f"user{rng.randrange(50)}", rng.choice(texts)


def _make_array_renderer(
    opening: str, record: Callable[[int, str, str], object], closing: str = "]"
) -> Render:
    def render_array(posts: Posts) -> Iterator[str]:
        yield opening
        for count, post in enumerate(posts):
            yield ",\n" * bool(count) + json.dumps(record(*post), ensure_ascii=False)
        yield closing

    return render_array


def _make_line_renderer(opening: str, line: Callable[[int, str, str], str]) -> Render:
    return lambda posts: chain([opening], (line(*post) + "\n" for post in posts))


class _Echo:
    def write(self, line: str) -> str:
        return line


_format_csv_row = csv.writer(_Echo(), lineterminator="").writerow


def _render_prose(posts: Posts) -> Iterator[str]:
    sentences = (f"So {text} then." for _, _, text in posts)
    while paragraph := " ".join(islice(sentences, 8)):
        yield textwrap.fill(paragraph, 72, break_on_hyphens=False) + "\n\n"


def _format_time(number: int) -> str:
    return f"{number // 60 % 24:02}:{number % 60:02}"


def _build_tweet(number: int, author: str, text: str) -> object:
    return {
        "tweet": {
            "id_str": str(FIRST_ID + number),
            "created_at": "Sat Dec 31 18:59:04 +0000 2016",
            "entities": {"hashtags": [], "user_mentions": [], "urls": []},
            "favorite_count": "3",
            "full_text": escape(text, quote=False),
        }
    }


def _build_exporter_message(number: int, author: str, text: str) -> object:
    return {
        "id": str(FIRST_ID + number),
        "type": "Default",
        "timestamp": "2024-01-15T10:30:00+00:00",
        "content": text,
        "author": {"id": "111", "name": author, "nickname": author, "isBot": False},
        "attachments": [],
        "mentions": [],
    }


def _build_mastodon_activity(number: int, author: str, text: str) -> object:
    actor = f"https://example.com/users/{author}"
    note = {"id": f"{actor}/{number}", "attributedTo": actor, "content": f"<p>{escape(text)}</p>"}
    return {"type": "Create", "to": ["https://www.w3.org/ns/activitystreams#Public"], "object": note}


def _build_telegram_message(number: int, author: str, text: str) -> object:
    entities = [{"type": "plain", "text": text}]
    return {"id": number, "type": "message", "from": author, "text": text, "text_entities": entities}


def _build_api_message(number: int, author: str, text: str) -> object:
    ids = {"id": str(FIRST_ID + number), "channel_id": str(FIRST_ID)}
    return ids | {"type": 0, "content": text, "author": {"id": "111", "username": author}, "mentions": []}


def _render_exporter_html(number: int, author: str, text: str) -> str:
    return (
        f"<div class=chatlog__message-container data-message-id={FIRST_ID + number}>"
        f"<div><span class=chatlog__author title={author} data-user-id=111>{author}</span></div>"
        f'<div class="chatlog__content chatlog__markdown"><span>{escape(text)}</span></div></div>'
    )


def _render_telegram_html(number: int, author: str, text: str) -> str:
    return (
        f'<div class="message default clearfix" id="message{number}"><div class="body">'
        f'<div class="from_name">{author}</div><div class="text">{escape(text)}</div></div></div>'
    )


def _render_history_tracker(posts: Posts) -> Iterator[str]:
    meta = {"users": {"111": {"name": "ann"}}, "userindex": ["111"], "servers": [{"type": "SERVER"}]}
    yield '{"meta": ' + json.dumps(meta | {"channels": {"2": {"server": 0}}}) + ', "data": {"2": {'
    for number, _, text in posts:
        yield "," * bool(number) + f'"{FIRST_ID + number}": ' + json.dumps({"u": 0, "t": number, "m": text})
    yield "}}}"


def _encode_as_mojibake(text: str) -> str:
    return text.encode().decode("latin-1")


_PAGE = "<!DOCTYPE html><html><body>"
_CHAT = '{"type": "public_supergroup", "id": 7, "messages": ['
_CSV = _make_line_renderer(
    "time,author,text\n",
    lambda number, author, text: _format_csv_row([f"2024-01-15T{_format_time(number)}", author, text]),
)

# The file name and renderer of each format. For a zip file, the member's path follows the file name.
FORMATS: dict[str, tuple[str, Render]] = {
    "text": ("posts.txt", _make_line_renderer("", lambda number, author, text: text)),
    "prose": ("book.txt", _render_prose),
    "csv": ("chat.csv", _CSV),
    "csv.gz": ("chat.csv.gz", _CSV),
    "json": (
        "posts.json",
        _make_array_renderer(
            "[", lambda number, author, text: {"time": number, "author": author, "text": text}
        ),
    ),
    "jsonl": (
        "posts.jsonl",
        _make_line_renderer("", lambda number, author, text: json.dumps({"author": author, "text": text})),
    ),
    "twitter": (
        "twitter.zip/data/tweets.js",
        _make_array_renderer("window.YTD.tweets.part0 = [", _build_tweet),
    ),
    "exporter-json": (
        "general.json",
        _make_array_renderer(
            '{"guild": {"id": "1"}, "channel": {"id": "2"}, "messages": [', _build_exporter_message, "]}"
        ),
    ),
    "exporter-csv": (
        "general.csv",
        _make_line_renderer(
            "AuthorID,Author,Date,Content,Attachments,Reactions\n",
            lambda number, author, text: _format_csv_row([111, author, "2024-01-15T10:30:00", text, "", ""]),
        ),
    ),
    "exporter-txt": (
        "general.txt",
        _make_line_renderer(
            f"{RULE}\nGuild: Tea\nChannel: general\n{RULE}\n\n",
            lambda number, author, text: f"[3/8/2024 {_format_time(number)}] {author}\n{text}\n\n",
        ),
    ),
    "discord-package": (
        "package.zip/messages/c2/messages.json",
        _make_array_renderer(
            "[",
            lambda number, author, text: {
                "ID": FIRST_ID + number,
                "Timestamp": "2024-01-15",
                "Contents": text,
            },
        ),
    ),
    "mastodon": (
        "outbox.json",
        _make_array_renderer(
            '{"type": "OrderedCollection", "orderedItems": [', _build_mastodon_activity, "]}"
        ),
    ),
    "slack": (
        "slack.zip/general/2024-01-15.json",
        _make_array_renderer(
            "[",
            lambda number, author, text: {
                "type": "message",
                "ts": f"{number}.0",
                "user": author,
                "text": escape(text, False),
            },
        ),
    ),
    "telegram": ("result.json", _make_array_renderer(_CHAT, _build_telegram_message, "]}")),
    "telegram-account": (
        "account.json",
        _make_array_renderer('{"chats": {"list": [' + _CHAT, _build_telegram_message, "]}]}}"),
    ),
    "whatsapp": (
        "chat.txt",
        _make_line_renderer(
            "", lambda number, author, text: f"1/29/18, {_format_time(number)} - {author}: {text}"
        ),
    ),
    "irc": (
        "tea.log",
        _make_line_renderer(
            "", lambda number, author, text: f"[{_format_time(number)}:00] <{author}> {text}"
        ),
    ),
    "exporter-html": ("general.html", _make_line_renderer(_PAGE, _render_exporter_html)),
    "discord": ("messages.json", _make_array_renderer("[", _build_api_message)),
    "discord-history-tracker": ("dht.txt", _render_history_tracker),
    "telegram-html": ("messages.html", _make_line_renderer(_PAGE, _render_telegram_html)),
    "messenger": (
        "message_1.json",
        _make_array_renderer(
            '{"messages": [',
            lambda number, author, text: {
                "sender_name": author,
                "timestamp_ms": number + 1,
                "content": _encode_as_mojibake(text),
            },
            "]}",
        ),
    ),
    "instagram": (
        "post_comments_1.json",
        _make_array_renderer(
            "[",
            lambda number, author, text: {
                "string_map_data": {"Comment": {"value": _encode_as_mojibake(text)}}
            },
        ),
    ),
    "facebook": (
        "your_posts_1.json",
        _make_array_renderer(
            "[",
            lambda number, author, text: {"timestamp": number, "data": [{"post": _encode_as_mojibake(text)}]},
        ),
    ),
    "reddit": (
        "comments.csv",
        _make_line_renderer(
            "id,permalink,subreddit,gildings,body\n",
            lambda number, author, text: _format_csv_row([number, "", "tea", 0, text]),
        ),
    ),
    "log": (
        "chat.log",
        _make_line_renderer(
            "", lambda number, author, text: f"{author} (2024-01-15 {_format_time(number)}): {text}"
        ),
    ),
    "script": (
        "play.txt",
        _make_line_renderer("", lambda number, author, text: f"{author.upper()}.\n{text}\n"),
    ),
    "subtitles": (
        "film.srt",
        _make_line_renderer(
            "",
            lambda number, author, text: (
                f"{number + 1}\n00:{_format_time(number)},000 --> 00:{_format_time(number)},900\n- {text}\n"
            ),
        ),
    ),
    "markdown": (
        "notes.md",
        _make_line_renderer("---\ntitle: Tea\n---\n", lambda number, author, text: f"- {text}\n"),
    ),
}


def write_archive(directory: Path, name: str, source: Posts, size: float = float("inf")) -> tuple[Path, int]:
    """Write `source` in the format `name`, up to about `size` bytes. Return the path and raw size."""
    filename, render = FORMATS[name]
    outer, _, member = filename.partition("/")
    path, written = directory / outer, 0

    def iter_limited_posts() -> Iterator[Post]:
        for post in source:
            if written >= size:
                return
            yield post

    def iter_chunks() -> Iterator[bytes]:
        nonlocal written
        for chunk in map(str.encode, render(iter_limited_posts())):
            written += len(chunk)
            yield chunk

    if member:
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
            packed.open(member, "w", force_zip64=True) as target,
        ):
            target.writelines(iter_chunks())
    else:
        with gzip.open(path, "wb", 1) if outer.endswith(".gz") else path.open("wb") as file:
            file.writelines(iter_chunks())
    return path, written


def _measure_reader(path: Path) -> tuple[int, float, int]:
    process, started, count, peak = psutil.Process(), time.process_time(), 0, 0
    with Archive([path]) as archive:
        for count, _ in enumerate(archive, 1):
            if count % 20_000 == 1:
                peak = max(peak, process.memory_info().rss)
    return count, time.process_time() - started, peak


def benchmark_readers(names: Iterable[str] = FORMATS, megabytes: float = _DEFAULT_MEGABYTES) -> None:
    """Generate a file in each format, and measure its reader's CPU time in a new process."""
    print_table_header(f"Readers alone, on {megabytes:g} MB each", "Format", "MB/s", "Posts/s", "Peak memory")
    for name in names:
        with tempfile.TemporaryDirectory() as directory:
            path, written = write_archive(Path(directory), name, generate_posts(), megabytes * MB)
            count, seconds, peak = run_in_subprocess(_measure_reader, path)
        print_row(
            name, f"{written / MB / seconds:.0f}", f"{round(count / seconds, -3):,.0f}", f"{peak / MB:.0f} MB"
        )


if __name__ == "__main__":
    benchmark_readers(sys.argv[2:] or FORMATS, float(sys.argv[1]) if sys.argv[1:] else _DEFAULT_MEGABYTES)
