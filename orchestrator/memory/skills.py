"""Skills: folders with a SKILL.md, in the Agent Skills format."""

import re
from dataclasses import dataclass

from wire.problem import Problem

MAIN = "SKILL.md"
NAME = r"[a-z0-9][a-z0-9_-]{0,63}"
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    description: str
    rules: str

    @classmethod
    def parse(cls, text: str) -> "Skill":
        import yaml

        if not (found := _FRONT.fullmatch(text)):
            raise Problem(f"{MAIN} must begin with name: and description: between two --- lines.")
        try:
            description = yaml.load(found[1], yaml.BaseLoader)["description"]
        except (yaml.YAMLError, RecursionError):  # An unquoted colon is common.
            description = "".join(re.findall(r"(?m)^description:(.*)", found[1])[:1])
        except (LookupError, TypeError):
            description = ""
        if not (isinstance(description, str) and description.strip()):
            raise Problem(f"{MAIN} has no description: line.")
        return cls(" ".join(description.split())[:1024], found[2].strip())
