"""A form that a service rejects is rendered again with the typed input and the error."""

import pytest


def post_form(study_fixture, path, values):
    url = f"{study_fixture.study.get_absolute_url()}{path}"
    return study_fixture.create_client().post(url, values, headers={"Referer": f"http://testserver{url}"})


@pytest.mark.parametrize(
    ("path", "values", "expected"),
    [
        ("team/", {"username": "unknown-user", "role": "pi"}, 'value="unknown-user"'),
        ("audit/1/redact/", {"text": "absent text", "reason": "Typed by mistake"}, 'value="absent text"'),
        ("cohorts/", {"name": "x" * 201}, "x" * 201),
        ("assistant/documents/", {"document_type": "protocol"}, 'value="protocol" selected'),
    ],
)
def test_a_rejected_form_keeps_its_input(study_fixture, path, values, expected):
    response = post_form(study_fixture, path, values)
    assert response.status_code == 400 and response.context["form"].errors
    assert expected in response.text


def test_a_rejected_rename_keeps_its_input(study_fixture):
    url = post_form(study_fixture, "cohorts/", {"name": "Adults"}).url
    response = study_fixture.create_client().post(url, {"name": "x" * 201})
    assert response.status_code == 400 and "x" * 201 in response.text
    assert not response.context["form"].is_bound
