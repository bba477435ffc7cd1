"""What the generators share."""

import ast
import inspect
from collections.abc import Iterable, Sequence
from itertools import pairwise


class Undocumented(Exception):
    """The code lacks something that a page needs. It says what to add."""


def notes(model: type) -> dict[str, str]:
    """Each field's docstring. pydantic could read them, but then every process would pay."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(field)), ast.Expr(ast.Constant(str(note))):
                found[field] = inspect.cleandoc(note)
    return found


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "|" + "".join(f" {cell}".rstrip().replace("|", r"\|") + " |" for cell in cells)

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])
