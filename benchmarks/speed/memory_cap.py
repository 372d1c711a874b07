"""MEGABYTES PEAK_FILE MODULE [ARGUMENT ...]: run a module with its address space capped.

A child's peak starts from its parent's size, so the parent must be as small as this one.
"""

import resource
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    megabytes, peak_file, *arguments = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_AS, (int(megabytes) * 10**6,) * 2)
    code = subprocess.call([sys.executable, "-m", *arguments])
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    Path(peak_file).write_text(str(peak / 10**6))
    sys.exit(code)
