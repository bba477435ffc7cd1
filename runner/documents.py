"""Turns a PDF, a Word document or a web page into text, and a picture into a small JPEG.

The parsers are large and their input is hostile, so each runs in a short-lived process.
"""

import asyncio
import contextlib
import io
import json
import re
import sys
from typing import Any, Literal

from runner import host, pages
from runner.text import NotText

Kind = Literal["pdf", "docx", "article"]
_SECONDS, _MEMORY, _LONGEST = 60, 1 << 30, 5_000_000
_EDGE, _PIXELS = 2000, 1_500_000
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def kind_of(data: bytes) -> Kind | None:
    before, header, _ = data[:1024].partition(b"%PDF-")
    # Some servers put a mark or a few lines first. A text that only mentions PDFs ends otherwise.
    if header and (not before.strip() or re.search(rb"startxref\s+\d+\s+%%EOF\W*$", data[-1024:])):
        return "pdf"
    if not data.startswith(b"PK\3\4"):
        return None
    # The index of an archive is last. A name before it may be in a DOCX that this one holds.
    size = int.from_bytes(data[(end := data.rfind(b"PK\5\6")) + 12 : end + 16], "little")
    return "docx" if b"word/document" in data[max(end - size, 0) :] else None


async def to_text(kind: Kind, data: bytes, url: str = "") -> str:
    if (text := await _convert(kind, data, url)) is None:
        raise NotText(f"It cannot be read as {kind}: it is damaged, locked or too complex")
    return text.decode(errors="replace")


async def to_jpeg(data: bytes) -> bytes | None:
    """Within every provider's limits on pixels and bytes. None if it is not a picture."""
    return await _convert("image", data, "")


async def select(text: str, selector: str) -> dict[str, Any]:
    """What `pages.read` makes of it."""
    found = await _convert("selection", text.encode(errors="replace"), selector)
    return json.loads(found) if found else {"fault": "It is damaged, or too complex to read."}


async def _convert(kind: str, data: bytes, url: str) -> bytes | None:
    async with host.process([sys.executable, "-P", "-m", __name__, kind, url]) as process:
        with contextlib.suppress(TimeoutError):
            converted, _ = await asyncio.wait_for(process.communicate(data), _SECONDS)
            if process.returncode == 0:
                return converted
    return None


def _image(data: bytes) -> None:
    from PIL import Image, ImageOps

    opened = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF"))
    scale = min(1, _EDGE / max(opened.size), (_PIXELS / opened.width / opened.height) ** 0.5)
    opened.thumbnail((max(opened.width * scale, 1), max(opened.height * scale, 1)))
    upright = ImageOps.exif_transpose(opened).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    flat.convert("RGB").save(sys.stdout.buffer, "JPEG", quality=85)


def _pdf(data: bytes) -> str:
    from pypdf import PdfReader

    if (reader := PdfReader(io.BytesIO(data))).is_encrypted and not reader.decrypt(""):
        return "[It is locked with a password. Only a copy without one can be read.]"
    pages = [
        "\n".join(filter(None, [page.extract_text().strip(), *_written_on(page)]))
        for page in reader.pages
    ]
    if not any(pages):
        return f"[{len(pages)} pages with no text. They may be scans.]"
    return "\n".join(
        f"[Page {number}]\n{text.translate(_LIGATURES) or '[No text. It may be a scan.]'}"
        for number, text in enumerate(pages, 1)
    )


def _written_on(page: Any) -> list[str]:
    """A form's answers, and comments. Neither is part of a page's text."""
    lines = []
    with contextlib.suppress(Exception):  # A damaged one must not cost the whole document.
        for note in (each.get_object() for each in page.annotations or ()):
            field = note["/Parent"] if "/T" not in note and "/Parent" in note else note
            if note.get("/Subtype") == "/Widget":
                if "/V" in field and isinstance(value := field["/V"], str | list) and value:
                    shown = str(value).removeprefix("/" * (field.get("/FT") == "/Btn"))
                    lines.append(f"[Field {field.get('/TU') or field.get('/T')}] {shown}")
            elif "/Contents" in note and note.get("/Subtype") not in ("/Link", "/Popup"):
                lines.append(f"[Comment] {note['/Contents']}")
    return list(dict.fromkeys(lines))


def _docx(data: bytes) -> str:
    from runner import word

    return word.read(data)


def _article(data: bytes, url: str) -> str:
    import trafilatura

    page = data.decode()
    text = trafilatura.extract(
        page, url, output_format="markdown", include_links=True, include_comments=False
    )
    return text or trafilatura.html2txt(page)


def _main(kind: str, url: str) -> None:
    import logging
    import resource

    logging.disable()
    resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS))
    with contextlib.suppress(ValueError):  # macOS refuses.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    data = sys.stdin.buffer.read()
    if kind == "image":
        return _image(data)
    if kind == "selection":
        return print(json.dumps(pages.read(data.decode(), url)))
    text = _pdf(data) if kind == "pdf" else _docx(data) if kind == "docx" else _article(data, url)
    cut = "\n[The rest is too long to read.]" * (len(text) > _LONGEST)
    sys.stdout.buffer.write((text[:_LONGEST] + cut).encode(errors="replace"))
    return None


if __name__ == "__main__":
    _main(*sys.argv[1:])
