"""The `chat` command: a terminal session that accepts Discord's prefix commands and needs no token."""

import os
import sys
from contextlib import suppress
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bot.cli import archives, letters, posts
from bot.cli.chain import print_successors
from bot.cli.errors import format_error, print_error
from bot.cli.profile import print_profile
from bot.cli.session import CHAT_ARCHIVE, Session
from bot.cli.talk import print_dialogue
from bot.formatting.letter_reports import Subject, build_stats_report, merge_subjects
from bot.services.arguments import Grammar
from bot.services.hints import format_name_hint
from bot.services.importing import parse_import_options
from bot.services.post_options import apply_arguments, extract_post_options
from bot.services.subjects import (
    ONEGIN_SUBJECT,
    count_texts,
    extract_letter_count,
    parse_diagram,
    parse_subjects,
)
from bot.settings import Settings
from markov.errors import MarkovError
from markov.generation.request import PostRequest
from markov.importing.pipeline import ImportRequest

_HELP = """\
Say anything, and I answer and learn it. Try: hello / are you a bot? / what should I eat?
  !tweet   !tweet bread   !tweet wizard   !talk goose robot   !profile grandma
  !chain the   !stats   !stats as goose vs robot   !experiment
  !feed FILE   !archives   !unfeed NAME   !help   !quit
Nothing is kept after you leave."""


@click.command()
def chat() -> None:
    """Try the bot in the terminal, starting from a small sample."""
    with suppress(ImportError):
        import readline  # noqa: F401  Importing it enables line editing and history in `input`.

    with TemporaryDirectory() as directory, Session(Settings(data_dir=Path(directory))) as session:
        with as_file(files("bot.cli") / "sample.csv") as sample_path:
            session.run(session.create_chain().feed(sample_path))
        for line in ("!tweet", "are you a bot?"):
            click.echo(f"> {line}")
            _handle_line(session, line)
        click.echo(f"\n{_HELP}")
        while True:
            try:
                line = input("> " if sys.stdin.isatty() else "").strip()
            except EOFError, KeyboardInterrupt:
                return
            if line.lower() in ("!quit", "!exit"):
                return
            _handle_line(session, line)
            if not line.startswith("!"):
                session.run(session.create_chain().learn(line, archive=CHAT_ARCHIVE))


def _handle_line(session: Session, line: str) -> None:
    """Run `line` if it is a command, or else reply to it. Errors are printed and do not end the chat."""
    try:
        if line.startswith("!"):
            command_name, _, raw_arguments = line[1:].partition(" ")
            _run_command(session, command_name.lower().rstrip(".,!?"), raw_arguments.strip())
        elif line:
            posts.print_post(session.generate_reply(session.create_chain(), line, PostRequest()))
    except (MarkovError, OSError) as error:
        print_error(format_error(error, "chat"))
    except KeyboardInterrupt:
        print_error("Stopped.")


def _run_command(session: Session, command_name: str, raw_arguments: str) -> None:
    """Run a command with `raw_arguments` in Discord's syntax. An unknown `command_name` prints the help."""
    match command_name:
        case "tweet":
            request, text = extract_post_options(raw_arguments)
            arguments = session.run(session.parse_arguments(text, Grammar(has_topic=True)))
            posts.print_new_posts(session, apply_arguments(request, arguments))
            if name_hint := format_name_hint(arguments):
                click.echo(name_hint, err=True)
        case "chain":
            print_successors(session, session.run(session.parse_arguments(raw_arguments, Grammar())))
        case "talk":
            print_dialogue(session, raw_arguments)
        case "profile":
            print_profile(session, raw_arguments)
        case "stats":
            letters.print_report(build_stats_report(_count_subjects(session, raw_arguments)))
        case "experiment":
            letter_count, raw_arguments = extract_letter_count(raw_arguments)
            source = parse_diagram(raw_arguments) or merge_subjects(_count_subjects(session, raw_arguments))
            letters.print_report(letters.simulate_source(source, letter_count=letter_count))
        case "feed":
            archives.print_import_report(archives.import_archive(session, _parse_import(raw_arguments)))
        case "archives":
            archives.print_archives(session, raw_arguments, empty_hint="!feed FILE")
        case "unfeed":
            archives.delete_archive(session, raw_arguments)
        case _:
            click.echo(_HELP)


def _count_subjects(session: Session, raw_arguments: str) -> list[Subject]:
    """Count the letters of each subject in `raw_arguments`, or of the whole store if it names none."""
    grammar = Grammar(is_free_text=True)
    parsed = session.run(parse_subjects(raw_arguments, lambda text: session.parse_arguments(text, grammar)))
    subjects = letters.count_voices(session, parsed.voices) if parsed.voices or not raw_arguments else []
    return count_texts(parsed.texts) + subjects + [ONEGIN_SUBJECT] * parsed.has_onegin


def _parse_import(raw_arguments: str) -> ImportRequest:
    """Parse `!feed PATH`, which takes the options of Discord's `!feed` and a path instead of an upload."""
    options = parse_import_options(raw_arguments)
    if not options.text:
        raise MarkovError("Name a file, as in `!feed tweets.csv`.")
    # `Path.expanduser` raises RuntimeError for an unknown user.
    path = Path(os.path.expanduser(options.text.strip("\"'")))  # noqa: PTH111
    name = archives.select_archive_name(options.name, path)
    return ImportRequest([path], name, options.field, options.insist, options.format, options.encoding)
