"""Reading text one line at a time.

A line feed ends a line, as for `wc -l`, so a stray carriage return cannot shift a corpus against
its partner. Carriage returns end the lines only of a file that has no line feed between them.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from framework.errors import UserError

LONGEST_LINE = 1_000_000  # characters

_GZIP = b"\x1f\x8b"
_UNDECODED = re.compile("[\udc80-\udcff]")  # what surrogateescape makes of a bad byte
_READ = LONGEST_LINE + len("\ufeff\r\n")
_BLANKS_AT_THE_END = 10  # lines, which an editor may have added


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or gzipped file, without their endings."""
    try:
        with path.open("rb") as file:
            packed = file.peek(len(_GZIP)).startswith(_GZIP)
            yield from decoded_lines(gzip.GzipFile(fileobj=file) if packed else file, str(path))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is damaged: {error}.\nCopy or fetch it again.") from error
    except OSError as error:
        raise UserError(
            f"{path} cannot be read: {error.strerror}.\nGive a text file that you may read."
        ) from error


def decoded_lines(stream: Any, name: str) -> Iterator[str]:
    """From a buffered binary stream of UTF-8, or of UTF-16 with a byte order mark."""
    wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    coding = ("utf-16", "strict") if wide else ("utf-8", "surrogateescape")
    text = io.TextIOWrapper(stream, *coding, newline="\n")
    try:
        for number, raw in enumerate(_split(text), 1):
            # Files that were joined have a byte order mark on later lines too.
            line = raw.removeprefix("\ufeff").rstrip("\r\n")
            if len(line) > LONGEST_LINE or len(raw) > _READ:
                raise UserError(
                    f"{name}, line {number}: it has over {LONGEST_LINE:,} characters.\n"
                    "Give text with one sentence or row on each line."
                )
            if bad := _UNDECODED.search(line):
                raise UserError(
                    f"{name}, line {number}: the byte 0x{ord(bad[0]) & 0xFF:02x} at position "
                    f"{bad.start() + 1} is not UTF-8.\nConvert the text to UTF-8, as with iconv."
                )
            if number == 1 and "\0" in line:
                raise UserError(
                    f"{name}, line 1: it holds zero bytes, so it is no text, or is UTF-16 without "
                    "a byte order mark.\nSave it as plain text in UTF-8."
                )
            yield line
    except UnicodeError as error:
        raise UserError(f"{name} is damaged UTF-16: {error}.\nSave it again.") from error
    finally:
        if not text.closed:
            text.detach()  # the stream is the caller's to close


def _split(text: TextIO) -> Iterator[str]:
    """No more than a bounded part of an endless line is ever read."""
    line = text.readline(_READ + 1)
    if "\r" in line.strip():
        ahead = [text.readline(_READ + 1)]
        while ahead[-1].isspace() and len(ahead) < _BLANKS_AT_THE_END:
            ahead.append(text.readline(_READ + 1))
        if not (line.endswith("\n") and ahead[-1]):
            yield from _split_at_returns(line + "".join(ahead), text)
            return
        yield from (line, *ahead[:-1])
        line = ahead[-1]
    while line:
        yield line
        line = text.readline(_READ + 1)


def _split_at_returns(pending: str, text: TextIO) -> Iterator[str]:
    while True:
        *lines, pending = pending.split("\r")
        yield from lines
        if len(pending) > _READ or not (more := text.read(2**16)):
            break
        pending += more
    if pending.strip("\n"):
        yield pending
