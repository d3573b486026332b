"""Subtitles (SRT, WebVTT, SBV and ASS), parsed by pysubs2."""

import re
import warnings
from collections.abc import Iterator

from markov.archives.detection.sample import FileSample
from markov.archives.formats.base import Format, ParseContext
from markov.archives.formats.plain.script import COLON_SPEAKER, strip_directions
from markov.archives.formats.plain.sentences import has_terminator
from markov.archives.post import RawPost, unescape_entities
from markov.text.clean import MAX_POST_LENGTH

_TIME = r"(?:\d{1,4}:)?\d\d?:\d\d?[.,]\d{1,3}"
_CUE = re.compile(rf"\s*{_TIME}(?: *--> *|,){_TIME}")
# pysubs2 reads a timing line with a malformed time as dialogue, so such a line is replaced with a valid one.
_is_malformed_cue = re.compile(rf"(?!\s*{_TIME} *--> *{_TIME})[\d\s:.,-]{{5,30}}->[\d\s:.,-]{{5}}").match
_VALID_TIMING = "00:00:00.000 --> 00:00:00.000"
_MAX_LINE_LENGTH = 2000
_VOICE = re.compile(r"<v(?:\.[\w.]{1,40})? ([^<>\n]{1,60})>")
# pysubs2 parses YouTube's word timestamps as cues, and is slow on an unclosed tag.
_TAG = re.compile(r"<(?! )[^<>\n]{0,200}>|\{(?![^{}\n]{0,500}\})")
_NEW_SPEAKER = re.compile(r"(?:[-–—]|>>)\s*")
_CREDIT = re.compile(
    r"(?im)^\W{0,9}(?:\w{1,12} )?(?:sub(?:title)?s|(?:re)?sync\w*|correct\w+|caption\w+)\b.{0,30}\bby\b"
    r"|opensubtitles|www\."
)


def _is_ass(sample: FileSample) -> bool:
    return sample.text.lstrip().startswith("[Script Info]")


def is_subtitles(sample: FileSample) -> bool:
    cues = [bool(_CUE.match(line)) for line in sample.nonblank_lines]
    return (
        _is_ass(sample) or sample.text.startswith("WEBVTT") or (any(cues[:5]) and sum(cues) * 8 > len(cues))
    )


def _iter_cues(sample: FileSample) -> Iterator[tuple[str, str]]:
    """Yield the text of each cue, with its speaker's name or ""."""
    import pysubs2

    format_name = "ass" if _is_ass(sample) else "vtt" if sample.text.startswith("WEBVTT") else "srt"
    for block in sample.document.iter_blocks("\n" if format_name == "ass" else "\n\n"):
        # pysubs2 can take minutes on a run of blank lines, or on a long line such as a vector drawing.
        lines = _TAG.sub("", _VOICE.sub(r"\1: ", block)).replace("<", "&lt;").split("\n")
        lines = [
            _VALID_TIMING if _is_malformed_cue(line) and format_name != "ass" else line for line in lines
        ]
        block = "\n".join(" ".join(line.split()) for line in lines if len(line) <= _MAX_LINE_LENGTH)
        block = re.sub(r"\n{3,}", "\n\n", block)
        try:
            with warnings.catch_warnings(action="ignore"):  # They concern times and styles, which are unused.
                events = pysubs2.SSAFile.from_string(block, format_name)
        except pysubs2.Pysubs2Error, ValueError, LookupError:
            raise sample.document.build_error("is a damaged subtitle file. Download it again.") from None
        for event in events:
            if format_name != "ass" or event.is_text:
                # Text after a blank line is a note, or the identifier of the next cue.
                yield unescape_entities(event.plaintext.partition("\n\n")[0]), event.name


def read_subtitles(sample: FileSample, context: ParseContext) -> Iterator[RawPost]:
    """Yield the dialogue as posts, joining a sentence that spans several cues. Credits are skipped."""
    text = speaker = previous_line = ""
    is_rolling = sample.text.startswith("WEBVTT") or "<c>" in sample.text
    for cue, name in _iter_cues(sample):
        if _CREDIT.search(cue):
            context.skipped["system"] += 1
            continue
        lines = filter(None, (strip_directions(line).strip("♪♫# ") for line in _split_cue_lines(cue)))
        for index, line in enumerate(lines):
            # YouTube's rolling captions repeat each line.
            if is_rolling and not index and line == previous_line:
                continue
            previous_line = line
            dash = _NEW_SPEAKER.match(line)
            line = line[dash.end() :] if dash else line
            label = COLON_SPEAKER.match(line)
            label = label if label and (label[1].isupper() or label[1].istitle()) else None
            is_continuation = index or (
                not has_terminator(text) and (line[:1].islower() or text.endswith(","))
            )
            if (
                text
                and is_continuation
                and not dash
                and not label
                and len(text) + len(line) < MAX_POST_LENGTH
            ):
                text = f"{text} {line}"
                continue
            if text:
                yield RawPost(text, speaker)
            speaker = label[1].title() if label else name or ("" if text else speaker)
            text = label[2] if label else line
    if text:
        yield RawPost(text, speaker)


def _split_cue_lines(cue: str) -> list[str]:
    """Split `cue` into lines, keeping a bracketed sound description on one line."""
    return re.sub(r"[(\[][^()\[\]]{0,200}[)\]]", lambda aside: aside[0].replace("\n", " "), cue).split("\n")


SUBTITLES = Format("subtitles", is_subtitles, read_subtitles)
