"""Reading on two cores gives the result of reading on one."""

import subprocess
import sys

from tests.documents.reading.pdf.builders import NEW_PAGE, PLAIN, TITLE, build_table, write_pdf
from tests.shared import ROOT

# Runs in a new interpreter, because a process that has threads is never forked.
SCRIPT = """
import os, pathlib, sys, time
from documents.reading import forking
from documents.reading.pdf.page_text import prefetch_pages
from documents.reading.reader import read

with forking.fork_task(os.getpid) as wait_for_result:
    assert (wait_for_result() not in (None, os.getpid())) == forking.can_fork()
for failure in (lambda: 1 / 0, lambda: os.kill(os.getpid(), 9)):
    with forking.fork_task(failure) as wait_for_result:
        assert wait_for_result() is None
with forking.fork_task(lambda: time.sleep(600)):
    pass

path = pathlib.Path(sys.argv[1])
expected = read(path)
assert expected.schedules and expected.facts.inclusion[0].place.bbox
with prefetch_pages(path) as prefetch:
    while forking.can_fork() and not prefetch.started[2]:
        time.sleep(0.01)
    assert read(path, prefetch=prefetch) == expected
with prefetch_pages(path) as prefetch:
    assert read(path, prefetch=prefetch._replace(wait_for_pages=lambda: None)) == expected
"""


def test_the_reading_is_the_same_with_a_child_process_and_after_its_failure(tmp_path):
    criteria = ["5.1 Inclusion Criteria", "1. Aged 18 years or older.", "2. Gives written informed consent."]
    parts = ["A protocol", NEW_PAGE, *criteria, NEW_PAGE, "6 Procedures", TITLE, build_table(PLAIN)]
    path = write_pdf(tmp_path / "protocol.pdf", *parts)
    result = subprocess.run([sys.executable, "-c", SCRIPT, path], cwd=ROOT, capture_output=True, timeout=120)
    assert (result.returncode, result.stderr.decode()) == (0, "")
