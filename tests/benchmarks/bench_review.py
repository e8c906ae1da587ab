"""The review page with 500 items, and the clicks from upload to applied for each protocol of the corpus."""

import math
import statistics
import time
from itertools import cycle, islice
from urllib.parse import parse_qsl

from tests.benchmarks import installation  # noqa: F401  # isort: skip
from django.db import connection
from django.test.utils import CaptureQueriesContext

from changesets import models, selectors
from changesets.services import create_changeset
from metricis.design.artifacts.schedule import FormRef
from metricis.design.checks.sources import MARKED_FORMS_LOCATOR
from metricis.design.library import standard_form
from metricis.design.proposals import Proposal, ProposalSet, SourceCitation
from tests.benchmarks.report import report_metric
from tests.changesets.factories import make_form
from tests.changesets.page_helpers import HTMX, ReviewPageClient, parse_html
from tests.shared import CORPUS
from tests.study_fixture import StudyFixture, build_visit

REPEATS = 15
ACTIVITIES = ["Vital signs", "ECG", "Adverse events", "Questionnaire", "Medical history", "Diary"]
UPLOAD_CLICKS = 4  # Choose file, the file, Open, Upload and read
NOTE_CLICKS = 3  # n, the note counted as one, Escape


def create_large_changeset(study_fixture, size):
    """A tenth are visits, each with a quarter of the forms. Two forms in three have their CDASH fields."""
    document, proposals = str(study_fixture.upload_document().pk), []

    def build_citation(quote, bbox, locator=""):
        return SourceCitation(document_id=document, page=3, quote=quote, bbox=bbox, locator=locator)

    for n, activity in enumerate(islice(cycle(ACTIVITIES), size - size // 10)):
        named = {"form_oid": f"F.{n}", "name": f"{activity} {n}"}
        artifact = (standard_form(activity) or make_form("F.0", "")).model_copy(update=named)
        proposals.append(
            Proposal(artifact, "A row.", 0.95, [build_citation(artifact.name, (0, 20 + n, 600, 21 + n))])
        )
    forms = [proposal.artifact for proposal in proposals]
    for n in range(size // 10):
        visit_forms, box = forms[n % 4 :: 4], (100 + 10 * n, 0, 110 + 10 * n, 20)
        artifact = build_visit(f"Week {n}", 7 * n).model_copy(
            update={"forms": [FormRef(form_oid=f.oid) for f in visit_forms]}
        )
        sources = [
            build_citation(artifact.name, box),
            build_citation("\n".join(f.name for f in visit_forms), box, MARKED_FORMS_LOCATOR),
        ]
        proposals.append(Proposal(artifact, "A column.", 0.95, sources))
    return create_changeset(
        study=study_fixture.study, actor=study_fixture.dm, title="Large", proposed=ProposalSet(proposals, "")
    )


def measure_request(dm, request):
    """The server's milliseconds and queries for one request."""
    with CaptureQueriesContext(connection) as queries:
        start = time.perf_counter()
        response = request()
        elapsed = time.perf_counter() - start
    assert response.status_code == 200
    dm.store_response(response)
    return elapsed * 1000, len(queries)


def measure_review_requests(size):
    study_fixture = StudyFixture(f"{size} items")
    changeset = create_large_changeset(study_fixture, size)
    dm, forms = (
        ReviewPageClient(study_fixture, changeset),
        list(changeset.items.filter(artifact_type="form_def")),
    )

    def get_page():
        return dm.browser.get(changeset.get_absolute_url())

    def get_uncached_page():
        for cache in (selectors._get_row_cache, models._parse_state, models._parse_sources):
            cache.cache_clear()
        return get_page()

    def make_decision_request(status):
        address = study_fixture.build_url("changesets:changeset-decide", changeset)
        return lambda: dm.browser.post(
            address, {"item": forms.pop().pk, "status": status} | dm.seen, headers=HTMX
        )

    requests = {
        "The page, first opened": get_uncached_page,
        "The page again": get_page,
        "Accepting an item": make_decision_request("accepted"),
        "Rejecting a form, which changes visits and the grid": make_decision_request("rejected"),
    }
    return {
        name: [
            statistics.median(column)
            for column in zip(*(measure_request(dm, send) for _ in range(REPEATS)), strict=True)
        ]
        for name, send in requests.items()
    }


def count_clicks(protocol):
    """Follows the review page's prompts: the first option of each question, then accept.

    Returns None if it cannot finish.
    """
    study_fixture = StudyFixture(protocol.parent.name)
    document = study_fixture.upload_document(protocol.read_bytes())
    changeset = study_fixture.run_task(
        "protocol_ingestion", protocol_document_id=document.pk
    ).output_changeset
    if changeset is None:
        return None
    dm, count = ReviewPageClient(study_fixture, changeset), UPLOAD_CLICKS
    while (page := parse_html(dm.page)).xpath("//*[@id='apply'][@disabled]"):
        count += 1
        if option := page.xpath("//*[@data-key='1']"):
            [number] = option[0].xpath("ancestor::form/input[@name='number']/@value")
            dm.post_action("answer", number=number, **{option[0].get("name"): option[0].get("value")})
        elif page.xpath("//*[@id='accept']"):
            [item] = page.xpath("//*[@id='card']/@data-item")
            is_held = changeset.items.get(pk=item).status == "needs_input"
            count += NOTE_CLICKS * is_held
            dm.post_action("decide", item=item, status="accepted", note="Checked." * is_held)
        elif page.xpath("//*[@id='confident']"):
            dm.post_action("accept-confident")
        elif blocker := page.xpath("//*[@id='standing']/a[not(contains(., 'error'))]/@href"):
            dm.open_page(**dict(parse_qsl(blocker[0].removeprefix("?"))))
        else:
            return None
    dm.browser.post(study_fixture.build_url("changesets:changeset-apply", changeset), dm.seen)
    assert study_fixture.study.changesets.get().status == "applied"
    return count + 1


def main():
    small, large = measure_review_requests(100), measure_review_requests(500)
    for name, (milliseconds, queries) in large.items():
        report_metric(f"{name}, 500 items", milliseconds, "ms", at_most=200 if "page" in name else 50)
        report_metric("  queries (the target is the count for 100 items)", queries, at_most=small[name][1])
    if not CORPUS.is_dir():
        return
    counts = {path.parent.name: count_clicks(path) for path in sorted(CORPUS.glob("*/protocol.pdf"))}
    ranked = sorted(math.inf if count is None else count for count in counts.values())
    report_metric("Clicks or keys from upload to applied, CDISC_Pilot", counts["CDISC_Pilot"], at_most=15)
    report_metric(f"  median of {len(counts)} protocols", statistics.median(ranked))
    report_metric("  most", max(filter(math.isfinite, ranked)))
    report_metric("  protocols within 15", sum(count <= 15 for count in ranked))
    report_metric("  protocols unread or needing an edit, ranked last", ranked.count(math.inf))


if __name__ == "__main__":
    main()
