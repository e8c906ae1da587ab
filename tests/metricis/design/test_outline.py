import pytest

from metricis.design import content
from metricis.design.artifacts.forms import FormDef
from metricis.design.content import ParseCache
from metricis.participants.version_history import VersionHistory
from tests.study_fixture import build_visit


@pytest.fixture
def versions(study_fixture):
    first = study_fixture.publish_version()
    draft = study_fixture.apply_changeset(study_fixture.propose_changeset([build_visit("Week 8", 56)]))
    return first, study_fixture.publish_version(draft)


def test_the_version_history_parses_no_form_until_one_is_requested(study_fixture, versions, monkeypatch):
    parsed, parse_content = [], content.parse_content
    monkeypatch.setattr(content, "_content_cache", ParseCache(10**6))
    monkeypatch.setattr(content, "parse_content", lambda text: parsed.append(text) or parse_content(text))
    history = VersionHistory(study_fixture.study)
    assert history.build_evaluator(history.newest).withheld == [] and not history.arm_specific
    design = history.newest.design
    assert [visit.name for visit in design.visits] == ["Baseline", "Week 4", "Week 8"]
    assert parsed == []
    assert design.get(FormDef, "F.VITALS").name == "Vital signs"
    assert parsed == [versions[1].content]


def test_a_lazy_design_equals_the_whole_design(study_fixture, versions):
    lazy, whole = VersionHistory(study_fixture.study).newest.design, versions[1].design
    assert (list(lazy), lazy.forms, dict(lazy.by_key)) == (list(whole), whole.forms, whole.by_key)
    assert list(lazy.with_changes()) == list(whole)


def test_versions_share_unchanged_artifacts(versions):
    assert versions[0].design.forms[0] is versions[1].design.forms[0]


def test_the_cache_evicts_by_text_length_and_keeps_one_oversized_entry():
    cache, misses = ParseCache(25), []
    for key, length in [("a", 10), ("b", 10), ("a", 10), ("c", 10), ("b", 10), ("big", 99), ("big", 99)]:
        cache.get_or_parse(key, lambda key=key, length=length: misses.append(key) or "x" * length, str.upper)
    assert misses == ["a", "b", "c", "b", "big"]
