"""Read the files, directories and containers of an import as one stream of posts.

The formats are imported on first use, so a process that delegates reading to a worker never loads them.
"""

import io
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from markov.archives.detection.sample import FileSample
from markov.archives.input import containers, limits
from markov.archives.input.document import Document
from markov.archives.post import RawPost, sort_in_chunks
from markov.errors import ArchiveError
from markov.text.decode import parse_encoding

if TYPE_CHECKING:
    from markov.archives.formats.base import Format, ParseContext


class Archive:
    """An iterable of the posts in `paths`: files, directories, zips or tars, or `Path("-")` for stdin.

    Iteration streams the posts, counts omitted messages by reason in `skipped`, and raises `ArchiveError` for
    unreadable input. `field` names the text column or JSON field. `guild_id` restricts a Discord data package
    to one guild. Chat messages that start with one of `prefixes` are skipped as commands. `insist` disables
    the content check that raises `NotProseError`. `preferred_format` reads every document that it matches.
    `format_name` and `encoding` override detection, and raise `MarkovError` if they are unknown.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        *,
        field: str | None = None,
        guild_id: int | None = None,
        prefixes: Sequence[str] = (),
        insist: bool = False,
        preferred_format: Format | None = None,
        format_name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.skipped: Counter[str] = Counter()
        self.skipped_file_count = 0
        self._preferred_format = preferred_format
        self._paths = list(dict.fromkeys(paths))
        self._field = field or None
        self._guild_id = guild_id
        self._prefixes = tuple(filter(None, prefixes))
        self._insist = insist
        self._format_name = format_name.strip().lower() if format_name else None
        self._encoding = parse_encoding(encoding) if encoding else None
        self._formats: set[str] = set()
        self._exit_stack = ExitStack()
        self._position: tuple[float, float, Document | None] = (0.0, 0.0, None)
        self._progress = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._exit_stack.close()

    @property
    def format(self) -> str:
        """The format's name, or several names joined by `+`. Complete only after iteration."""
        return "+".join(sorted(self._formats))

    @property
    def progress(self) -> float:
        """The fraction of the input bytes read so far, from 0 to 1. Readable from any thread."""
        start, span, document = self._position
        fraction_read = min(1.0, document.bytes_read / document.size) if document and document.size else 0.0
        self._progress = max(self._progress, min(1.0, start + span * fraction_read))
        return self._progress

    def check_paths(self) -> None:
        """Raise `ArchiveError` if a path is missing or inaccessible, without opening any."""
        for path in self._paths:
            if path != Path("-"):
                with Document(containers.build_label(path.absolute()), 0, io.BytesIO).translate_errors():
                    path.stat()

    def __iter__(self) -> Iterator[RawPost]:
        self.skipped.clear()
        self.skipped_file_count = 0
        self._progress = 0.0
        # Registered so that `close` also closes the files of an abandoned iteration.
        return chain.from_iterable(self._exit_stack.enter_context(closing(self._iter_batches())))

    @cached_property
    def _files(self) -> list[Document]:
        return [
            containers.load_file(path, self._exit_stack)
            for path in self._paths
            if not containers.is_directory(path)
        ]

    def _iter_batches(self) -> Generator[list[RawPost]]:
        """Yield batches of posts from the explicit files, then from each directory."""
        groups: list[tuple[Document | None, list[Document]]] = [(None, self._files)]
        groups += [containers.scan_directory(path) for path in self._paths if containers.is_directory(path)]
        total_size = sum(document.size for _, documents in groups for document in documents) or 1
        is_mixed = sum(bool(documents) for _, documents in groups) > 1
        start, is_empty = 0.0, True
        for container, documents in groups:
            span = sum(document.size for document in documents) / total_size
            for posts in self._walk_documents(container, documents, start, span, 0, is_mixed):
                is_empty = is_empty and not posts
                yield posts
            start += span
        if is_empty and not self.skipped:
            inputs = [*self._files, *(container for container, _ in groups if container)]
            problem = "holds no posts. Check that the export includes messages."
            raise (
                inputs[0].build_error(problem)
                if inputs
                else ArchiveError("There is no file to read. Name one.")
            )
        self._position = (1.0, 0.0, None)

    def _walk_documents(
        self,
        container: Document | None,
        documents: list[Document],
        start: float,
        span: float,
        depth: int,
        is_mixed: bool,
    ) -> Iterator[list[RawPost]]:
        """Yield batches of posts from `documents`, recursing into zips and tars.

        `container` is the enclosing directory, zip or tar, or None for explicit files. Progress advances from
        `start` to `start + span`. Private conversations are skipped if `is_mixed`, which means that the
        import has other content too.
        """
        from markov.archives.formats.base import ParseContext
        from markov.archives.selection import has_mixed_content, select_documents

        context = ParseContext(documents, self._field, self._guild_id, self.skipped)
        for document in documents:
            document.encoding = document.encoding or self._encoding
        plans = select_documents(container, documents, self._field, self._preferred_format, self._format_name)
        self.skipped_file_count += len(documents) - len(plans)
        is_mixed = is_mixed or has_mixed_content(plans, is_explicit=container is None)
        total_size = sum(document.size for document in plans) or 1
        for document, plan in plans.items():
            document_span = span * document.size / total_size
            document.check_size()
            if plan.format:
                sample = FileSample(document, self._field, self._format_name)
                self._position = (start, document_span, document)
                yield from self._read_document(
                    sample, plan.format, context, is_mixed and plan.conversation_id is not None
                )
            elif depth == limits.MAX_NESTING:
                raise document.build_error(
                    f"is packed over {limits.MAX_NESTING} levels deep. Unpack it first."
                )
            else:
                with containers.open_container(document) as members:
                    yield from self._walk_documents(
                        document, members, start, document_span, depth + 1, is_mixed
                    )
            start += document_span

    def _read_document(
        self, sample: FileSample, file_format: Format, context: ParseContext, is_private: bool
    ) -> Iterator[list[RawPost]]:
        """Return the filtered posts of a document in batches. If `is_private`, only count them as skipped."""
        from markov.archives.filters import filter_posts
        from markov.archives.notices import filter_notices
        from markov.archives.validation import validate_content

        self._formats.add(file_format.name)
        posts = file_format.read(sample, context)
        if is_private:
            self.skipped.update("private" for _ in posts)
            return iter(())
        if file_format.sort_key:
            posts = sort_in_chunks(posts, file_format.sort_key)
        if file_format.has_notices:
            posts = filter_notices(posts, self.skipped)
        batches = filter_posts(posts, sample, file_format, self._prefixes, self.skipped)
        should_validate = file_format.is_generic and not self._insist
        return validate_content(batches, sample.document) if should_validate else batches
