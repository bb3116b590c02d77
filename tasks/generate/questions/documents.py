"""The text of files, folders and stored collections."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from os.path import commonpath
from pathlib import Path
from typing import Any

import regex

from evalmill.schemas.errors import InputError
from evalmill.tasks.generate.questions.passages import Document
from evalmill.tasks.generate.words import words
from evalmill.tasks.store.collections import StoredCollection
from evalmill.tasks.store.parts import read_parquet

DOCUMENTS_FILE = "documents.parquet"

_FRONT_MATTER = regex.compile(r"\A---\n.*?\n---\n", regex.DOTALL)
_HEADING_LINE = regex.compile(r"(?m)^#{1,6} .*$")
# With the control characters, which lxml reads but refuses to be given back.
_BLANK = regex.compile(r"[\s\x00-\x1f\ufffe\uffff]+")
_NOT_CONTENT = (
    "//head | //script | //style | //nav | //noscript | //template | //svg | //*[@hidden]"
    " | //footer | //*[@role='navigation']"
)
_BLOCKS = ("p", "div", "section", "article", "blockquote", "table", "ul", "ol", "dl")


class _NoTextError(Exception):
    """Its message says why."""


@dataclass
class Corpus:
    documents: list[Document] = field(default_factory=list)
    without_text: dict[str, str] = field(default_factory=dict)


def find_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file under its name in the cases: its path below the folder that holds them all."""
    files: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        if path.is_file() and path.suffix.lower() not in _READERS:
            raise InputError(f"{path} is not one of the formats {', '.join(_READERS)}.")
        files.update(_files_in(path) if path.is_dir() else [path])
    root = commonpath(path if path.is_dir() else path.parent for path in paths)
    return dict(sorted((file.relative_to(root).as_posix(), file) for file in files))


def _files_in(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        # Hidden folders hold git and the workspace, and ~$ marks Word's lock files.
        if path.name.startswith((".", "~$")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files_in(path)


def is_readable(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def read_files(files: dict[str, Path]) -> Corpus:
    corpus = Corpus()
    for source, path in files.items():
        try:
            corpus.documents.append(_read(source, path))
        except _NoTextError as error:
            corpus.without_text[source] = str(error)
    if not corpus.documents:
        causes = [f"\n  {name}: {cause}" for name, cause in corpus.without_text.items()]
        raise InputError(f"No document has text to ask about.{''.join(causes[:20])}")
    return corpus


def read_collection(stored: StoredCollection) -> Corpus:
    """The documents that it was generated from, else its contexts, else its cases' own text."""
    if (stored.path / DOCUMENTS_FILE).is_file():
        return Corpus([Document(*row) for row in read_parquet(stored.path / DOCUMENTS_FILE).rows()])
    cases = stored.scan().select("case_id", "context", "prompt", "targets").collect()
    has_contexts = cases["context"].fill_null("").str.strip_chars().str.len_chars().sum() > 0
    texts: dict[str, str] = {}
    for case_id, context, prompt, targets in cases.iter_rows():
        text = context if has_contexts else "\n".join([prompt, *targets[:1]])
        if text and words(text):
            texts.setdefault(text, f"{stored.record.name}/{case_id}")
    if not texts:
        raise InputError(f"The collection {stored.record.name!r} has no text to ask about.")
    return Corpus([Document(source, "", text) for text, source in texts.items()])


def _read(source: str, path: Path) -> Document:
    if not is_readable(path):
        raise _NoTextError("not a text, Markdown, HTML, PDF or DOCX file")
    try:
        text = _READERS[path.suffix.lower()](path)
    except UnicodeError:
        raise _NoTextError("not UTF-8; save it as UTF-8") from None
    except OSError as error:
        raise _NoTextError(f"cannot be read: {error.strerror}") from None
    text = regex.sub(r"[\u00ad\u200b\ufeff]", "", text).strip()
    if not words(_HEADING_LINE.sub("", text)):
        raise _NoTextError("no text")
    heading = _HEADING_LINE.match(text)
    title = heading[0].lstrip("# ") if heading else regex.sub(r"[_-]+", " ", path.stem)
    return Document(source, title.strip(), text)


def _text(path: Path) -> str:
    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise _NoTextError("not UTF-8 text, since it holds NUL bytes")
    return text


def _markdown(path: Path) -> str:
    from markdown_it import MarkdownIt

    source = _FRONT_MATTER.sub("", _text(path))
    return _text_of_html(MarkdownIt().enable("table").render(source))


def _html(path: Path) -> str:
    data = path.read_bytes()
    # The parser follows a declared character set, but takes a page without one for Latin-1.
    return _text_of_html(
        data if regex.search(rb"(?i)charset|encoding=", data[:2048]) else _text(path)
    )


def _text_of_html(html: str | bytes) -> str:
    import lxml.etree
    import lxml.html

    try:
        page: Any = lxml.html.document_fromstring(html)
    except lxml.etree.ParserError:
        return ""
    title = "" if page.xpath("//h1") else " ".join(page.findtext(".//title", "").split())
    for element in page.xpath(f"{_NOT_CONTENT} | //comment()"):
        element.drop_tree()
    for element in page.iter():
        before, after = _marks_around(element.tag)
        element.text = before + _BLANK.sub(" ", element.text or "")
        element.tail = after + _BLANK.sub(" ", element.tail or "")
    lines = (" ".join(line.split()) for line in page.text_content().split("\n"))
    text = regex.sub(r"\n{3,}", "\n\n", "\n".join(lines))
    return f"# {title}\n\n{text}" if title else text


def _marks_around(tag: object) -> tuple[str, str]:
    if tag in ("h1", "h2", "h3", "h4", "h5", "h6"):
        return "\n\n# ", "\n\n"
    if tag == "pre":
        # Code may begin with a #, which would otherwise mark a heading.
        return "\n\n`", "`\n\n"
    if tag in (*_BLOCKS, "li", "tr", "dt", "br"):
        return "\n\n", "\n\n"
    return ("", " | ") if tag in ("td", "th") else (" ", " ") if tag == "dd" else ("", "")


def pdf_text(path: Path) -> str:
    try:
        return _pdf(path)
    except _NoTextError as error:
        raise InputError(f"{path}: {error}") from None


def _pdf(path: Path) -> str:
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(path) as pdf:
            pages = [page.get_textpage().get_text_bounded() for page in pdf]
    except pypdfium2.PdfiumError as error:
        raise _NoTextError(f"damaged or locked: {error}") from None
    if not any(map(words, pages)):
        raise _NoTextError("no text; if it is a scan, run OCR on it first")
    # PDFium marks a hyphen that breaks a word at the end of a line.
    return regex.sub("[\x02\ufffe]\n?", "", "\n".join(pages).replace("\r\n", "\n"))


def _docx(path: Path) -> str:
    import docx
    from docx.opc.exceptions import OpcError
    from docx.table import Table

    try:
        document = docx.Document(str(path))
    except (OpcError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise _NoTextError("damaged, locked or not a Word file") from None
    blocks: list[str] = []
    for block in document.iter_inner_content():
        if isinstance(block, Table):
            blocks += (" | ".join(cell.text for cell in row.cells) for row in block.rows)
        elif block.text.strip():
            style = (block.style and block.style.name) or ""
            blocks.append("# " * style.startswith(("Heading", "Title")) + block.text)
    return "\n\n".join(blocks)


_READERS: dict[str, Callable[[Path], str]] = {
    ".txt": _text,
    ".rst": _text,
    ".md": _markdown,
    ".markdown": _markdown,
    ".mdx": _markdown,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _docx,
}
