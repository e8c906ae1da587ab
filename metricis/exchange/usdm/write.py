"""Writes USDM 4: visits are encounters on a timeline, forms are activities, and fields are their concepts."""

import json
from itertools import groupby, pairwise

from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef, StudyInfo
from metricis.design.design import Design
from metricis.exchange.epochs import find_epoch_term, group_visits_by_epoch
from metricis.exchange.extension import iter_extension_entries
from metricis.exchange.study_facts import find_blinding_schema, find_intervention_model, get_study_info
from metricis.exchange.timing import (
    TimingConstraint,
    build_timing_constraints,
    find_origin_visit,
    format_duration,
)
from metricis.exchange.types import SOURCE_SYSTEM, ExchangeLoss, ExportMetadata, Patches, WriterOutput
from metricis.exchange.usdm import terms
from metricis.exchange.usdm.builder import UsdmBuilder, UsdmObject, link_objects, to_xhtml
from metricis.exchange.usdm.study import (
    build_objectives,
    build_population,
    build_sponsor,
    list_missing_values,
)


def write(design: Design, stamp: ExportMetadata) -> WriterOutput:
    return _UsdmWriter(design, stamp).write()


class _UsdmWriter(UsdmBuilder):
    def __init__(self, design: Design, stamp: ExportMetadata) -> None:
        self.design, self.stamp = design, stamp
        super().__init__(stamp.number)
        self.concepts: list[UsdmObject] = []
        self.criterion_items: list[UsdmObject] = []
        self.conditions: list[UsdmObject] = []

    def write(self) -> WriterOutput:
        design, stamp = self.design, self.stamp
        info = get_study_info(design, stamp.study)
        self.oids[info.key] = StudyInfo(name="").oid
        arms = [self.build_arm(arm) for arm in design.all(Arm)]
        periods = group_visits_by_epoch(design)
        self.periods = {visit.oid: period for period, visits in periods.items() for visit in visits}
        self.epochs = {period: self.build_epoch(period) for period in periods}
        # Every element must be in a cell, and a cell needs an arm.
        elements = [self.create_named_object("StudyElement", period) for period in periods if arms]
        activities = link_objects([self.build_activity(form) for form in design.forms])
        encounters = [
            self.create_artifact_object(
                v,
                "Encounter",
                type=self.build_code(terms.VISIT),
                contactModes=[],
                environmentalSettings=[],
                notes=self.build_notes(v.notes),
            )
            for v in design.visits
        ]
        criteria = link_objects(
            [self.build_criterion(criterion) for criterion in design.all(EligibilityCriterion)]
        )
        phase, blinding = terms.PHASES.get(info.phase), find_blinding_schema(info)
        self.study_design = self.create_named_object(
            "InterventionalStudyDesign",
            stamp.study,
            rationale="",
            studyType=self.build_code(terms.INTERVENTIONAL),
            model=self.build_code(find_intervention_model(design) or terms.UNKNOWN),
            intentTypes=[],
            subTypes=[],
            characteristics=[],
            objectives=build_objectives(self, design),
            arms=arms,
            epochs=link_objects(list(self.epochs.values())),
            elements=elements,
            studyCells=[
                self.create_object(
                    "StudyCell", armId=arm["id"], epochId=epoch["id"], elementIds=[element["id"]]
                )
                for arm in arms
                for epoch, element in zip(self.epochs.values(), elements, strict=True)
            ],
            population=build_population(self, info, criteria),
            eligibilityCriteria=criteria,
            encounters=link_objects(encounters),
            activities=activities,
            scheduleTimelines=self.build_timelines(),
        )
        # Validators expect these attributes to be present, as null if they are unknown.
        self.study_design["studyPhase"] = phase and self.build_alias_code(phase)
        self.study_design["blindingSchema"] = blinding and self.build_alias_code(blinding)
        version = self.create_object(
            "StudyVersion",
            versionIdentifier=str(stamp.number),
            rationale=stamp.title,
            titles=[
                self.create_object("StudyTitle", text=info.name, type=self.build_code(terms.OFFICIAL_TITLE))
            ],
            studyDesigns=[self.study_design],
            eligibilityCriterionItems=self.criterion_items,
            biomedicalConcepts=self.concepts,
            conditions=self.conditions,
        )
        version |= build_sponsor(self, info, version["id"])
        study = {
            "id": str(stamp.study_id),
            "name": stamp.study,
            "description": stamp.notice,
            "versions": [version],
            "instanceType": "Study",
        }
        self.file = {"usdmVersion": "4.0.0", "systemName": SOURCE_SYSTEM, "study": study}
        missing = list_missing_values(design) if len(design) else []
        limitations = [
            ExchangeLoss(f"Required by USDM, and not in the design: {name}", 1) for name in missing
        ]
        return WriterOutput(self.serialize(), self.oids, self.extend, limitations=limitations)

    def serialize(self) -> bytes:
        return json.dumps(self.file, ensure_ascii=False).encode()

    def extend(self, patches: Patches) -> bytes:
        for holder, name, text in iter_extension_entries(patches, self.holders, self.study_design):
            attribute = self.create_object(
                "ExtensionAttribute", url=terms.EXTENSION_URL_PREFIX + name, valueString=text
            )
            holder.setdefault("extensionAttributes", []).append(attribute)
        return self.serialize()

    def build_arm(self, arm: Arm) -> UsdmObject:
        return self.create_artifact_object(
            arm,
            "StudyArm",
            description=arm.description,
            type=self.build_code(terms.UNKNOWN),
            dataOriginDescription=terms.WITHIN_STUDY[1],
            dataOriginType=self.build_code(terms.WITHIN_STUDY),
        )

    def build_epoch(self, period: str) -> UsdmObject:
        term = find_epoch_term(period) or terms.UNKNOWN
        return self.create_named_object("StudyEpoch", period, type=self.build_code(term))

    def build_criterion(self, criterion: EligibilityCriterion) -> UsdmObject:
        item = self.create_named_object(
            "EligibilityCriterionItem", criterion.name, text=to_xhtml(criterion.text)
        )
        self.criterion_items.append(item)
        category = self.build_code(terms.CRITERIA[criterion.kind])
        return self.create_artifact_object(
            criterion,
            "EligibilityCriterion",
            category=category,
            identifier=criterion.number,
            criterionItemId=item["id"],
        )

    def build_activity(self, form: FormDef) -> UsdmObject:
        concepts = [
            self.create_named_object(
                "BiomedicalConcept",
                section or form.name,
                reference=form.oid,
                code=self.create_object(
                    "AliasCode", standardCode=self.build_sponsor_code(form.oid, form.name)
                ),
                properties=[self.build_property(field) for field in fields],
            )
            for section, fields in groupby(form.fields, lambda field: field.section)
        ]
        self.concepts += concepts
        return self.create_artifact_object(
            form,
            "Activity",
            biomedicalConceptIds=[c["id"] for c in concepts],
            notes=self.build_notes(form.notes),
        )

    def build_property(self, field: FormField) -> UsdmObject:
        responses = [
            self.create_object(
                "ResponseCode",
                name=self.allocate_name("ResponseCode", f"{field.name} {c.code}"),
                isEnabled=True,
                code=self.build_sponsor_code(c.code, c.label),
            )
            for c in field.choices
        ]
        return self.create_object(
            "BiomedicalConceptProperty",
            name=self.allocate_name("BiomedicalConceptProperty", field.name),
            label=field.label,
            isRequired=field.required,
            isEnabled=True,
            datatype=terms.DATA_TYPES.get(
                "float" if field.data_type == "calculated" else field.data_type, "string"
            ),
            code=self.create_object(
                "AliasCode", standardCode=self.build_sponsor_code(field.name, field.name)
            ),
            responseCodes=responses,
        )

    def build_instance(self, visit: StudyEventDef) -> UsdmObject:
        activities = [self.oids[FormDef.artifact_type, ref.form_oid] for ref in visit.forms]
        created = self.create_named_object(
            "ScheduledActivityInstance",
            visit.name,
            encounterId=self.oids[visit.key],
            epochId=self.epochs[self.periods[visit.oid]]["id"] if visit.oid in self.periods else None,
            activityIds=activities,
        )
        self.conditions += [
            self.create_named_object(
                "Condition",
                "Condition",
                text=to_xhtml(ref.condition),
                contextIds=[created["id"]],
                appliesToIds=[activity],
            )
            for ref, activity in zip(visit.forms, activities, strict=True)
            if ref.condition
        ]
        return created

    def build_timelines(self) -> list[UsdmObject]:
        """The main timeline, and one for each unscheduled visit. Timings do not cross between them."""
        main = Design(visit for visit in self.design.visits if visit.type != "unscheduled")
        instances = {visit.oid: self.build_instance(visit) for visit in self.design.visits}
        on_main = {
            visit.oid: instances[visit.oid] for visit in self.design.visits if visit.key in main.by_key
        }
        links = [link for link in build_timing_constraints(main) if link.anchor in on_main]
        if zero := find_origin_visit(main) or next(iter(main.visits), None):
            links = [link for link in links if link.visit != zero.oid]
            links.insert(0, TimingConstraint(zero.oid, zero.oid, 0))
        timings = [self.build_timing(link, on_main) for link in links]
        created = (
            [self.build_timeline("Main timeline", list(on_main.values()), timings, True)] if on_main else []
        )
        return created + [
            self.build_timeline(
                i["label"], [i], [self.build_timing(TimingConstraint(oid, oid, 0), instances)], False
            )
            for oid, i in instances.items()
            if oid not in on_main
        ]

    def build_timeline(
        self, name: str, instances: list[UsdmObject], timings: list[UsdmObject], main: bool
    ) -> UsdmObject:
        exit_ = self.create_object("ScheduleTimelineExit")
        for instance, following in pairwise(instances):
            instance["defaultConditionId"] = following["id"]
        instances[-1]["timelineExitId"] = exit_["id"]
        return self.create_named_object(
            "ScheduleTimeline",
            name,
            mainTimeline=main,
            entryCondition="",
            entryId=instances[0]["id"],
            exits=[exit_],
            instances=instances,
            timings=timings,
        )

    def build_timing(self, link: TimingConstraint, instances: dict[str, UsdmObject]) -> UsdmObject:
        instance = instances[link.visit]
        kind = terms.FIXED if link.visit == link.anchor else terms.BEFORE if link.days < 0 else terms.AFTER
        created = self.create_named_object(
            "Timing",
            instance["label"],
            type=self.build_code(kind),
            value=format_duration(abs(link.days)),
            valueLabel=f"{abs(link.days)} days",
            relativeToFrom=self.build_code(terms.END_TO_START if link.actual else terms.START_TO_START),
            relativeFromScheduledInstanceId=instance["id"],
            relativeToScheduledInstanceId=instances[link.anchor]["id"],
        )
        if link.before is not None and link.after is not None:  # USDM has no window with one unknown side
            created["windowLower"], created["windowUpper"] = (
                format_duration(link.before),
                format_duration(link.after),
            )
            created["windowLabel"] = f"-{link.before}..{link.after} days"
        self.holders[StudyEventDef.artifact_type, instance["encounterId"]]["scheduledAtId"] = created["id"]
        return created
