"""Writes blocks in Discord's Markdown, so that plain text and code show exactly as they are."""

import re

from adapters.splitting import Part
from wire.outbound import Block

# An underscore inside a word is never emphasis, and neither is a hash or a dash inside a line.
_SPECIAL = re.compile(r"[\\*~|`\[<]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_LINE_START = re.compile(r"^(\s*)([#>-])", re.MULTILINE)


def render(part: Part) -> str:
    return "\n".join(map(_block, part))


def _block(block: Block) -> str:
    if block.style == "markdown":
        return re.sub(r"(?m)^-# ", r"\\-# ", block.text)  # Small print is for receipts.
    if block.style == "code":  # Nothing escapes in a fence, so a zero-width space parts backticks.
        return "```\n" + re.sub(r"`(?=`)", "`\u200b", block.text) + "\n```"
    text = _LINE_START.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", block.text))
    return f"-# {text}" if block.style == "aside" else text
