"""Cohort test data: eight participants, few enough to check the counts manually."""

from metricis.cohorts import services
from metricis.participants.models import Participant
from tests.metricis.participants.helpers import import_tables

DM = """USUBJID,SITEID,AGE,SEX,RACE,ARM,RFSTDTC
P1,101,70,F,WHITE,Zeta high,2020-01-01
P2,101,65,M,WHITE,Placebo,2020-01-01
P3,101,80,F,ASIAN,Zeta high,2020-01-01
P4,102,55,M,WHITE,Placebo,2020-01-01
P5,102,,F,BLACK OR AFRICAN AMERICAN,Placebo,2020-01-01
P6,102,90,M,WHITE,Zeta high,2020-01-01
P7,103,64,F,WHITE,Placebo,2020-01-01
P8,103,40,M,ASIAN,Screen Failure,"""
MH = """USUBJID,MHSEQ,MHTERM,MHLLT,MHDECOD,MHBODSYS
P1,1,HTN,HYPERTENSION,HYPERTENSION,VASCULAR DISORDERS
P2,1,High BP,Blood pressure high,Hypertension,Vascular disorders
P3,1,HTN,HYPERTENSION,HYPERTENSION,VASCULAR DISORDERS
P4,1,PAH,,PULMONARY HYPERTENSION,RESPIRATORY DISORDERS
P5,1,hypertention,,,
P6,1,Low BP,,HYPOTENSION,VASCULAR DISORDERS
P1,2,Sugar,,DIABETES MELLITUS,METABOLISM AND NUTRITION DISORDERS
P7,1,Sugar,,DIABETES MELLITUS,METABOLISM AND NUTRITION DISORDERS
P7,2,Headaches,,HEADACHE,NERVOUS SYSTEM DISORDERS
P8,1,Vertigo,,MÉNIÈRE'S DISEASE,EAR DISORDERS"""
CM = """USUBJID,CMSEQ,CMTRT,CMDECOD,CMCLAS
P1,1,ASPIRIN,ACETYLSALICYLIC ACID,ANALGESICS
P2,1,ASPIRIN (E.C.),UNCODED,UNCODED
P2,2,TYLENOL,UNCODED,UNCODED
P3,1,TYLENOL,UNCODED,UNCODED
P4,1,ASPIRIN,ACETYLSALICYLIC ACID,ANALGESICS
P5,1,ASPIRIN,ACETYLSALICYLIC ACID,ANALGESICS
P7,1,GLUCOPHAGE,METFORMIN,ANTIDIABETICS"""
AE = """USUBJID,AESEQ,AETERM,AEDECOD,AESEV,AESER,AESHOSP
P1,1,Head pain,HEADACHE,MILD,N,N
P2,1,Head pain,HEADACHE,SEVERE,N,Y
P3,1,Sick,NAUSEA,MODERATE,Y,N
P6,1,Sick,NAUSEA,,N,N"""


def load_cohort_data(study_fixture):
    import_tables(study_fixture, dm=DM, mh=MH, cm=CM, ae=AE)
    return study_fixture


def make_concept_set(study_fixture, domain, *concepts, name=None):
    concepts = [{"term": c} if isinstance(c, str) else c for c in concepts]
    values = {"name": name or concepts[0]["term"], "domain": domain, "concepts": concepts}
    return services.create_concept_set(study=study_fixture.study, actor=study_fixture.dm, values=values)


def make_rule(concept_set, **overrides):
    return {"kind": concept_set.domain, "concept_set_id": str(concept_set.pk), **overrides}


def make_cohort(study_fixture, *inclusion, name="Cohort", **overrides):
    name = services.generate_unique_name(study_fixture.study, services.Cohort, name)
    values = {"name": name, "inclusion": list(inclusion), **overrides}
    cohort = services.create_cohort(study=study_fixture.study, actor=study_fixture.dm, values=values)
    services.generate_cohort(cohort=cohort, actor=study_fixture.dm)
    return cohort


def get_member_numbers(cohort):
    """The members' numbers: "13" is P1 and P3."""
    return "".join(p.identifier[1:] for p in Participant.objects.filter(pk__in=cohort.current.keys))


def set_blinded(study_fixture, blinded):
    study_fixture.study.config = study_fixture.study.config | {"blinded": blinded}
    study_fixture.study.save()
