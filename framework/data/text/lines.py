"""Reading text one line at a time. Only a line feed ends a line, as for `wc -l`."""

import codecs
import gzip
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from framework.errors import UserError

_GZIP = b"\x1f\x8b"


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or gzipped UTF-8 file, without their endings."""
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


def decoded_lines(stream: Iterable[bytes], name: str) -> Iterator[str]:
    for number, raw in enumerate(stream, 1):
        if number == 1 and raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise UserError(f"{name}, line 1: this is UTF-16 text.\nSave it as UTF-8.")
        try:
            line = raw.decode("utf-8")
        except UnicodeDecodeError as error:
            raise UserError(
                f"{name}, line {number}: the byte 0x{raw[error.start]:02x} at position "
                f"{error.start + 1} is not UTF-8.\nConvert the text to UTF-8, as with iconv."
            ) from error
        if number == 1 and not raw.endswith(b"\n") and "\r" in line.strip():
            raise UserError(
                f"{name}, line 1: carriage returns alone separate its lines.\n"
                "Save it with Unix or Windows line endings."
            )
        # Files that were joined have a byte order mark on later lines too.
        yield line.removeprefix("\ufeff").rstrip("\r\n")
