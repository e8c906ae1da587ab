from metricis.cohorts import exports, services

ROUTES = {
    **{
        name: {"get": "dm", "post": "dm"}
        for name in ("cohorts:cohorts", "cohorts:cohort", "cohorts:concept-set")
    },
    **{name: {"get": "dm", "post": "dm"} for name in ("cohorts:api-cohorts", "cohorts:api-concept-sets")},
    **{
        name: {"get": "dm", "patch": "dm", "delete": "dm"}
        for name in ("cohorts:api-cohort", "cohorts:api-concept-set")
    },
    **{
        f"cohorts:{api}cohort-{verb}": {"post": "dm"}
        for api in ("", "api-")
        for verb in ("generate", "clone", "export")
    },
    **{
        f"cohorts:{api}cohort-{noun}": {"get": "dm"}
        for api in ("", "api-")
        for noun in ("characteristics", "compare", "file")
    },
    **{
        name: {"post": "dm"}
        for name in ("cohorts:cohort-delete", "cohorts:concept-set-new", "cohorts:concept-set-delete")
    },
    "cohorts:api-cohort-members": {"get": "dm"},
    "cohorts:api-terms": {"get": "dm"},
}


def create_route_objects(study_fixture, ids):
    by = {"study": study_fixture.study, "actor": study_fixture.dm}
    cohort = services.create_cohort(**by, values={"name": "Everyone"})
    services.generate_cohort(cohort=cohort, actor=study_fixture.dm)
    return {
        "concept_set_id": services.create_concept_set(**by, values={"name": "A", "domain": "condition"}).pk,
        "cohort_id": cohort.pk,
        "other_cohort_id": cohort.pk,
        "export_id": exports.export_cohort(cohort=cohort, actor=study_fixture.dm).pk,
    }
