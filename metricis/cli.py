"""The `metricis` command."""

import gc
import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["extract"]:
        # Dispatched before Django loads: reading needs no settings, and start-up is much of its time.
        gc.set_threshold(100_000)
        # NumPy, which loads for pictures, would start threads for linear algebra that reading never does.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        from metricis.extract import run_extract_command

        gc.freeze()
        status = run_extract_command(arguments[1:])
        gc.freeze()  # Otherwise the interpreter traverses every object again when it exits.
        sys.exit(status)

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "metricis.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(["metricis", *arguments])
