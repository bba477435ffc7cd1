"""Cuts a message into parts that each fit a platform's limit."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from wire.outbound import Block

Part = list[Block]


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def split(blocks: Sequence[Block], limit: int, render: Callable[[Part], str]) -> list[Part]:
    """Only white space is lost, and only at a cut. The same input gives the same parts."""
    parts: list[Part] = [[]]

    def fits(block: Block, text: str) -> bool:
        candidate = [*parts[-1], Block(style=block.style, text=text)]
        return len(text) <= limit and utf16_length(render(candidate)) <= limit

    for block in blocks:
        rest = block.text
        while rest.strip():
            end = len(rest)
            if not fits(block, rest):
                lengths = range(1, min(end, limit) + 1)
                end = bisect_right(lengths, False, key=lambda n: not fits(block, rest[:n]))
                if parts[-1] and end < limit // 4:
                    parts.append([])
                    continue
                end = _natural_end(rest, end)
            piece, rest = rest[:end], rest[end:]
            if piece.strip():
                text = piece.removesuffix("\n") if rest else piece
                parts[-1].append(Block(style=block.style, text=text))
            if rest.strip() and parts[-1]:
                parts.append([])
    return [part for part in parts if part] or [[Block(text="…")]]


def _natural_end(text: str, most: int) -> int:
    for gap in ("\n\n", "\n", " "):
        if (found := text.rfind(gap, most // 2, most)) >= 0:
            return found + len(gap)
    return most
