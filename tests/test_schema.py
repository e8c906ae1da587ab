import io

from django.core.management import call_command


def test_the_openapi_schema_is_valid_and_complete(db):
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=io.StringIO())


def test_the_docs_page_loads_nothing_from_elsewhere(db, client):
    page = client.get("/api/docs")
    assert page.status_code == 200 and "//" not in page.text


def test_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", stdout=io.StringIO())
