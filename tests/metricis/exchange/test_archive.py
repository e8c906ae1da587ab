import contextlib
import random

import pytest

from metricis.exchange import formats
from metricis.exchange.archive import MAX_BYTES, create_zip, extract_zip
from metricis.exchange.types import ExchangeError
from tests.metricis.design.sample_design import VALID_DESIGN
from tests.metricis.exchange.samples import export_design

TABLES = export_design(VALID_DESIGN, "redcap-csv").content


def test_a_folder_zipped_on_a_mac_reads_the_same_and_lists_what_else_it_holds():
    files = {
        f"Study/{name.upper()}": content for name, content in extract_zip(TABLES).items() if "csv" in name
    }
    reading = formats.read_design(
        create_zip(files | {"__MACOSX/Study/._arms.csv": b"\0\5", "Study/crf.pdf": b"%PDF"})
    )
    assert reading.artifacts == formats.read_design(TABLES).artifacts
    assert [list(loss.examples) for loss in reading.losses.list_entries() if "zip" in loss.what] == [
        ["Study/crf.pdf"]
    ]


def test_a_zipped_odm_file_reads_the_same():
    odm = export_design(VALID_DESIGN, "odm").content
    assert (
        formats.read_design(create_zip({"design.xml": odm})).artifacts == formats.read_design(odm).artifacts
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: [TABLES[:-40]], "damaged"),
        (lambda: [create_zip({"protocol.pdf": b"%PDF"})], "unzip it first"),
        (lambda: [create_zip({"a.csv": bytes(MAX_BYTES + 1)})], "more than"),
        (lambda: [create_zip({"inner.csv": TABLES})], "on its own"),
        (lambda: [TABLES, TABLES], "on its own"),
        (lambda: [export_design(VALID_DESIGN, "xlsx").content], "not a design file"),
    ],
)
def test_a_zip_that_cannot_be_imported_says_why(make, cause):
    with pytest.raises(ExchangeError, match=cause):
        formats.read_design(*make())


def test_a_changed_byte_is_refused_or_harmless():
    rng, clean = random.Random(1), formats.read_design(TABLES).design.forms
    for offset in rng.sample(range(4, len(TABLES)), 60):
        with contextlib.suppress(ExchangeError):
            reading = formats.read_design(
                TABLES[:offset] + bytes([TABLES[offset] ^ 255]) + TABLES[offset + 1 :]
            )
            assert reading.design.forms == clean
