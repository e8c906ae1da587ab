"""The CDISC Pilot's own data, with no list of expected reactions."""

from django.db.models import Q

from metricis.participants.models import AdverseEvent
from tests.ai_assistant.oversight.helpers import list_findings
from tests.metricis.participants.pilot import load_pilot
from tests.shared import needs_standards
from tests.study_fixture import run_jobs


@needs_standards
def test_an_import_raises_every_serious_event_and_the_pruritus_signal(study_fixture):
    load_pilot(study_fixture, "dm ds ae ex")
    run_jobs()
    by_event = {finding.detail["event_id"]: finding for finding in list_findings(study_fixture)}
    serious_filter = Q(death=True) | Q(life_threatening=True) | Q(hospitalisation=True) | Q(disability=True)
    events = AdverseEvent.objects.filter(serious_filter)
    assert (events.count(), events.filter(serious=False).count()) == (36, 33)
    # Three more involve cancer, whose importance is for a person to judge.
    expected_events = AdverseEvent.objects.filter(serious_filter | Q(cancer=True))
    assert set(by_event) == {str(event.pk) for event in expected_events} and len(by_event) == 39
    required = {key for key, finding in by_event.items() if finding.verdict == "SUSAR_REQUIRED"}
    assert required == {str(event.pk) for event in events.filter(causality__in=["POSSIBLE", "PROBABLE"])}
    assert len(required) == 18 and all(by_event[key].urgent and not by_event[key].due_on for key in required)

    [signal] = list_findings(study_fixture, "dsmb_signals", title="Application site pruritus")
    contrasts = [(c["share"], c["other"], c["signal"]) for c in signal.detail["row"]["contrasts"]]
    assert signal.verdict == "SIGNAL" and contrasts == [([22, 84], [6, 86], True)] * 2
