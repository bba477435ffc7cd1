"""Python environments that are kept between runs, and what they weigh."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path


def pip(folder: Path, *arguments: str) -> None:
    command = [folder / "bin/python", "-m", "pip", "install", "--compile", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"pip failed in {folder}:\n{ran.stderr[-3000:]}")


def environment(folder: Path, *arguments: str, inputs: str = "") -> bool:
    """Build it afresh unless it was built from the same arguments and inputs. True if it did."""
    stamp, recipe = folder / "recipe", repr((sys.version, arguments, inputs))
    if stamp.exists() and stamp.read_text() == recipe:
        return False
    print(f"Installing into {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    venv.create(folder, symlinks=True, with_pip=True)
    pip(folder, *arguments)
    stamp.write_text(recipe)
    return True


def weight(folder: Path) -> int:
    """The lengths of its files, in bytes. The interpreter is only a link, and does not count."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return sum(path.stat().st_size for path in files)
