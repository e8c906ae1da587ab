"""Runs every `bench_NAME.py` here, or those named: `python -m tests.benchmarks [NAME ...]`.

Each runs in its own process, so that one's memory and settings cannot affect another.
"""

import subprocess
import sys
from pathlib import Path

known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark named {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")
failed = []
for name in sys.argv[1:] or known:
    print(f"\n== {name} ==", flush=True)
    on_postgres = [sys.executable, "-m", "tests.postgres"] if name == "load" else []
    if subprocess.run([*on_postgres, sys.executable, "-m", f"tests.benchmarks.bench_{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
