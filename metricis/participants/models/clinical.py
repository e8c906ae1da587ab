"""Clinical rows, from SDTM or entered on a page. Comments give each column's SDTM variable.

Text is kept as the EDC spells it, so compare it without regard to case. Blank text and null are unknown.
"""

from django.db import models

from metricis.core.models import UUIDModel
from metricis.participants.models.participants import Participant
from metricis.participants.models.provenance import ReconciledRow
from metricis.studies.models import Study


class ClinicalRow(ReconciledRow):
    """`start` and `end` are ISO 8601 and may be partial ("2013", "2013-07"). A partial date is never
    completed: `start_date` and `end_date` are then null, and `dates.parse_date_range` gives its bounds."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    sequence = models.CharField(max_length=40, blank=True)  # --SEQ; blank if entered on a page
    term = models.CharField(max_length=1000)  # --TERM or --TRT: the verbatim text
    start = models.CharField(max_length=40, blank=True)  # --STDTC
    start_date = models.DateField(null=True)
    end = models.CharField(max_length=40, blank=True)  # --ENDTC
    end_date = models.DateField(null=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.term


class MeddraRow(ClinicalRow):
    """The hierarchy runs body system > group term > high-level term > coded term > lowest-level term.
    `coded_term` is blank when the row is uncoded, even if the file says "UNCODED"."""

    lowest_term = models.CharField(max_length=200, blank=True)  # --LLT
    coded_term = models.CharField(max_length=200, blank=True)  # --DECOD, the preferred term
    high_term = models.CharField(max_length=200, blank=True)  # --HLT
    group_term = models.CharField(max_length=200, blank=True)  # --HLGT
    body_system = models.CharField(max_length=200, blank=True)  # --BODSYS, or else --SOC
    severity = models.CharField(max_length=40, blank=True)  # --SEV

    class Meta:
        abstract = True


class AdverseEvent(UUIDModel, MeddraRow):
    """`serious` is the reporter's overall flag, which may contradict the criteria."""

    CRITERIA = (
        "death",
        "life_threatening",
        "hospitalisation",
        "disability",
        "congenital_anomaly",
        "medically_important",
    )

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="adverse_events")
    grade = models.PositiveSmallIntegerField(null=True)  # AETOXGR, 1 to 5
    serious = models.BooleanField(null=True)  # AESER
    death = models.BooleanField(null=True)  # AESDTH
    life_threatening = models.BooleanField(null=True)  # AESLIFE
    hospitalisation = models.BooleanField(null=True)  # AESHOSP
    disability = models.BooleanField(null=True)  # AESDISAB
    congenital_anomaly = models.BooleanField(null=True)  # AESCONG
    medically_important = models.BooleanField(null=True)  # AESMIE
    cancer = models.BooleanField(null=True)  # AESCAN
    overdose = models.BooleanField(null=True)  # AESOD
    causality = models.CharField(max_length=200, blank=True)  # AEREL
    outcome = models.CharField(max_length=200, blank=True)  # AEOUT
    action_taken = models.CharField(max_length=200, blank=True)  # AEACN
    # When the sponsor first knew. SDTM has no such variable, and the time of import never stands in.
    aware_on = models.DateField(null=True)
    # When the sponsor learned that a known case had become fatal or life-threatening.
    worsened_on = models.DateField(null=True)

    def __str__(self) -> str:
        return f"{self.participant} adverse event"

    @property
    def meets_a_criterion(self) -> bool:
        return any(getattr(self, criterion) for criterion in self.CRITERIA)


class Condition(MeddraRow):
    """Medical history (MH)."""

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="conditions")
    category = models.CharField(max_length=200, blank=True)  # MHCAT


class DosedRow(ClinicalRow):
    dose = models.FloatField(null=True)  # --DOSE
    unit = models.CharField(max_length=40, blank=True)  # --DOSU
    frequency = models.CharField(max_length=40, blank=True)  # --DOSFRQ
    route = models.CharField(max_length=200, blank=True)  # --ROUTE

    class Meta:
        abstract = True


class Medication(DosedRow):
    """A concomitant medication (CM). The hierarchy runs class > coded term; both are blank if uncoded."""

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="medications")
    coded_term = models.CharField(max_length=200, blank=True)  # CMDECOD
    drug_class = models.CharField(max_length=200, blank=True)  # CMCLAS
    indication = models.CharField(max_length=200, blank=True)  # CMINDC


class Exposure(DosedRow):
    """Study treatment taken (EX). The whole row is blinded, and so is how many a participant has."""

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="exposures")


class Disposition(ClinicalRow):
    """A milestone, or the end of a participant's part in the study or in one epoch (DS)."""

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="dispositions")
    coded_term = models.CharField(max_length=200, blank=True)  # DSDECOD
    category = models.CharField(max_length=200, blank=True)  # DSCAT
    subcategory = models.CharField(max_length=200, blank=True)  # DSSCAT
    epoch = models.CharField(max_length=200, blank=True)  # EPOCH


class ScreeningValue(UUIDModel, ReconciledRow):
    """A measurement, score or answer that eligibility is judged on. The newest of a name is current."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    participant = models.ForeignKey(Participant, models.PROTECT, related_name="screening_values")
    name = models.CharField(max_length=200)  # "MMSE", "Systolic blood pressure"
    value = models.CharField(max_length=200)  # as typed
    number = models.FloatField(null=True)  # null unless `value` is plainly a number
    unit = models.CharField(max_length=40, blank=True)
    measured_on = models.DateField(null=True)
    domain = models.CharField(max_length=2, blank=True)  # of the table that it was imported from

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.participant} {self.name}"
