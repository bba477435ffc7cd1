"""On PYTHONPATH, this moves a process's wall clock by the seconds that a file holds."""

import os
import time
from pathlib import Path

_SHIFT, _real = Path(os.environ["HOME"], "clock-shift"), time.time
time.time = lambda: _real() + float(_SHIFT.read_text())
