"""Says what a file is when it is plainly not what its name promises."""

import re

from coldchain.errors import ColdchainError

_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or an Excel workbook. Unpack it, or save the sheet as CSV",
    b"<?xml": "XML, where a table or JSON was expected",
    b"PAR1": "a Parquet file, where text was expected",
    **dict.fromkeys((b"\xff\xfe", b"\xfe\xff"), "UTF-16 text. Save it as UTF-8, or give `ingest` --encoding utf-16"),
    b"\x1f\x8b": "compressed with gzip. Give it a name that ends in .gz",
}


def require_data(head: bytes) -> bytes:
    """Refuse what failed or unfinished downloads leave behind, given a file's first bytes."""
    start = head[:200].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not head.strip():
        raise ColdchainError("The file is empty.")
    if start.startswith((b"<!doctype html", b"<html", b"<head")) or re.match(rb"(?s)<\?xml.*<(html|error)", start):
        raise ColdchainError("This is a web page saved under the file's name. Download the file itself.")
    if start.startswith(b"version https://git-lfs"):
        raise ColdchainError("This is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if head.startswith(b"Rar!"):
        raise ColdchainError("This is a RAR archive. Unpack it first, with `unrar x` or 7-Zip.")
    return head


def require_text(head: bytes) -> bytes:
    for magic, description in _NOT_TEXT.items():
        if head.startswith(magic):
            raise ColdchainError(f"This is {description}.")
    return require_data(head)
