"""Turns a PDF, a Word document or a web page into text, and a picture into a small JPEG.

The parsers are large and their input is hostile, so each runs in a short-lived process.
"""

import asyncio
import contextlib
import io
import json
import sys
from typing import Any, Literal

from runner import host, pages
from runner.text import NotText

Kind = Literal["pdf", "docx", "article"]
_SECONDS, _MEMORY, _LONGEST = 60, 1 << 30, 5_000_000
_EDGE, _PIXELS = 2000, 1_500_000
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


def kind_of(data: bytes) -> Kind | None:
    if data[:1024].lstrip().startswith(b"%PDF-"):
        return "pdf"
    return "docx" if data.startswith(b"PK\3\4") and b"word/document" in data else None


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

    pages = [page.extract_text() for page in PdfReader(io.BytesIO(data)).pages]
    if not "".join(pages).strip():
        return f"[{len(pages)} pages with no text. They may be scans.]"
    return "\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(pages, 1))


def _docx(data: bytes) -> str:
    import zipfile
    from xml.etree import ElementTree

    def words(element: ElementTree.Element) -> str:
        tag = element.tag.replace("purl.oclc.org/ooxml", "schemas.openxmlformats.org")
        name = tag.removeprefix(_WORD).removeprefix(_WORD.replace("/2006", ""))
        if name in ("pPr", "moveFrom") or name.endswith("}Fallback"):
            return ""
        inner = [words(child) for child in element]
        if name == "tr":
            return " | ".join(" ".join(cell.split()) for cell in inner if cell) + "\n"
        ends = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
        return (element.text or "" if name == "t" else "".join(inner)) + ends.get(name, "")

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [
            name
            for start in ("header", "document", "footnotes", "endnotes", "footer")
            for name in archive.namelist()
            if name.startswith(f"word/{start}") and name.endswith(".xml")
        ]
        return "".join(words(ElementTree.fromstring(archive.read(name))) for name in parts)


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
