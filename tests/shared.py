"""Real protocols and standards, kept beside the project. Tests that need them skip when they are absent."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("METRICIS_SHARED_DIR", ROOT.parent / "shared"))
CORPUS = SHARED / "corpus"
STANDARDS = SHARED / "standards"
PILOT = CORPUS / "CDISC_Pilot" / "protocol.pdf"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the protocol corpus is absent")
needs_standards = pytest.mark.skipif(not STANDARDS.is_dir(), reason="the standards data is absent")
