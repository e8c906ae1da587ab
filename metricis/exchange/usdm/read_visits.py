"""Reads visits from USDM's encounters and timelines."""

from collections import defaultdict
from dataclasses import replace

from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.formatting import format_count, format_list
from metricis.exchange.timing import (
    TimingConstraint,
    apply_timing_constraints,
    compute_target_days,
    consume_duration_days,
)
from metricis.exchange.tree import SourceNode
from metricis.exchange.usdm import terms
from metricis.exchange.usdm.document import UsdmDocument, read_code, read_label, read_notes


def read_visits(study: UsdmDocument, forms: dict[str, str]) -> None:
    _UsdmVisitReader(study, forms).read()


class _UsdmVisitReader:
    def __init__(self, study: UsdmDocument, forms: dict[str, str]) -> None:
        self.study, self.reading, self.forms = study, study.reading, forms
        self.timelines = study.design.find_children("scheduleTimelines")
        mains = (timeline for timeline in self.timelines if timeline.get("mainTimeline") == "True")
        self.main = next(mains, SourceNode("", {}))
        self.zero: str | None = None
        self.links = self.read_timing_constraints()
        self.loops = self.find_loops()
        self.undated = self.detach_loop_exits()
        self.days: dict[str, int] = (
            compute_target_days(self.zero, list(self.links.values())) if self.zero else {}
        )
        self.conditions: dict[tuple[str, str], list[str]] = defaultdict(list)
        for node in study.version.find_children("conditions"):
            read_label(node)
            text, contexts, subjects = (
                study.read_text(node),
                node.get_list("contextIds"),
                node.get_list("appliesToIds"),
            )
            self.reading.count_parts(len(contexts) * len(subjects))
            for context in contexts or [""]:
                for subject in subjects or [""]:
                    self.conditions[context, subject].append(text)
        self.used: set[tuple[str, str]] = set()

    def read_timing_constraints(self) -> dict[str, TimingConstraint]:
        """Returns the main timeline's timings, keyed by the id of the instance that each schedules."""
        links = {}
        for node in self.main.find_children("timings"):
            read_label(node)
            kind, instance_id = read_code(node, "type"), node.get("relativeFromScheduledInstanceId")
            anchor = node.get("relativeToScheduledInstanceId")
            actual = read_code(node, "relativeToFrom") == terms.END_TO_START[0]
            days, before, after = (
                consume_duration_days(node, n, self.reading) for n in ("value", "windowLower", "windowUpper")
            )
            if kind == terms.FIXED[0]:
                self.zero = self.zero or instance_id
            elif days is not None:
                days = -days if kind == terms.BEFORE[0] else days
                links[instance_id] = TimingConstraint(
                    instance_id, anchor, days, before and abs(before), after and abs(after), actual
                )
        return links

    def find_loops(self) -> list[tuple[SourceNode, list[str]]]:
        """Returns each decision that leads back to an earlier instance, with the instance ids between."""
        instances = {node.get("id"): node for node in self.main.find_children("instances")}
        loops = []
        for decision_id, decision in instances.items():
            assignments = decision.find_children("conditionAssignments")
            targets = [
                decision.get("defaultConditionId"),
                *(a.attrs.get("conditionTargetId") for a in assignments),
            ]
            for current in map(str, targets if assignments else []):
                path: dict[str, None] = {}
                while current in instances and current != decision_id and current not in path:
                    self.reading.count_parts(1)
                    path[current] = None
                    current = instances[current].get("defaultConditionId")
                if current == decision_id and path:
                    loops.append((decision, list(path)))
                    break
        return loops

    def detach_loop_exits(self) -> dict[str, tuple[TimingConstraint, str]]:
        """Removes from `links` the timings from a loop to an instance after it, which has no fixed day.

        Returns each with the condition that ends the loop, by instance id.
        """
        undated = {}
        instances = {node.get("id"): node for node in self.main.find_children("instances")}
        for decision, path in self.loops:
            members = {decision.get("id"), *path}
            exits = {
                a.get("conditionTargetId"): a.get("condition")
                for a in decision.find_children("conditionAssignments")
            }
            exits.setdefault(decision.get("defaultConditionId"), "")
            for current, condition in exits.items():
                seen = set(members)
                while current in instances and current not in seen:
                    self.reading.count_parts(1)
                    seen.add(current)
                    if current in self.links and self.links[current].anchor in members:
                        undated[current] = self.links.pop(current), condition or "the last repetition"
                    current = instances[current].get("defaultConditionId")
        return undated

    def apply_loops(self, visit_of: dict[str, str]) -> None:
        kind = StudyEventDef.artifact_type
        for decision, path in self.loops:
            interval = self.days.get(decision.get("id"), 0) - self.days.get(path[0], 0)
            is_timed = interval > 0 and {decision.get("id"), path[0]} <= self.days.keys()
            for oid in (visit_of[instance_id] for instance_id in path if instance_id in visit_of):
                if is_timed:
                    self.reading.update_artifact((kind, oid), repeat_every_days=interval)
                else:
                    self.reading.losses.add("That a visit repeats, as the file does not say how often", oid)
        for instance_id, (link, condition) in self.undated.items():
            if instance_id in visit_of:
                self.reading.update_artifact(
                    (kind, visit_of[instance_id]),
                    target_day=None,
                    anchor=condition[:1000],
                    anchor_offset_days=link.days,
                    window_before=link.before,
                    window_after=link.after,
                )

    def read(self) -> None:
        study = self.study
        instances = defaultdict(list)
        for timeline in sorted(self.timelines, key=lambda timeline: timeline is not self.main):
            for instance in timeline.find_children("instances"):
                instances[instance.get("encounterId")].append(instance)
        on_main = set(self.main.find_children("instances"))
        visit_of: dict[str, str] = {}
        encounters = study.design.find_children("encounters")
        for order, node in enumerate(encounters, 1):
            read_code(node, "type")
            encounter_instances = instances[node.get("id")]
            timed = study.find_by_id(node.get("scheduledAtId")).attrs.get("relativeFromScheduledInstanceId")
            encounter_instances.sort(key=lambda i: (i.get("id") != self.zero, i.get("id") != timed))
            visit = self.add_visit(
                node,
                encounter_instances,
                order,
                "unscheduled"
                if encounter_instances and encounter_instances[0] not in on_main
                else "scheduled",
            )
            visit_of |= {instance.get("id"): visit.oid for instance in encounter_instances[:1]}
        self.apply_timings(visit_of)
        self.apply_loops(visit_of)
        self.add_other_timelines(len(encounters))
        for instance in instances[""]:
            if instance in on_main and instance.get_list("activityIds"):
                self.reading.losses.add("Activities scheduled outside any encounter", instance.location)
        for key in self.conditions.keys() - self.used:
            self.reading.losses.add(
                "Conditions on something other than an activity at a visit", " ".join(key)
            )

    def apply_timings(self, visit_of: dict[str, str]) -> None:
        """Timings can be relative to instances that are not visits; those are converted to offsets from day
        0.
        """
        zero = visit_of.get(self.zero or "")
        links = []
        for instance_id, link in self.links.items():
            is_relative = zero or link.actual or instance_id not in self.days
            if instance_id in visit_of and link.anchor in visit_of and is_relative:
                links.append(replace(link, visit=visit_of[instance_id], anchor=visit_of[link.anchor]))
            elif instance_id in visit_of and instance_id in self.days and zero:
                links.append(
                    replace(
                        link,
                        visit=visit_of[instance_id],
                        anchor=zero,
                        days=self.days[instance_id],
                        actual=False,
                    )
                )
            elif instance_id in visit_of and instance_id in self.days:
                key = StudyEventDef.artifact_type, visit_of[instance_id]
                self.reading.update_artifact(
                    key, target_day=self.days[instance_id], window_before=link.before, window_after=link.after
                )
        if zero or not self.zero:
            apply_timing_constraints(self.reading, links, zero)
            return
        # The file's anchor is not a visit, so every day above is already relative to it.
        for link in links:
            self.reading.update_artifact(
                (StudyEventDef.artifact_type, link.visit),
                anchor_event_oid=link.anchor,
                anchor_offset_days=link.days,
                window_before=link.before,
                window_after=link.after,
            )
        for instance_id in (visit_of.keys() - self.links.keys()) & self.days.keys():
            key = StudyEventDef.artifact_type, visit_of[instance_id]
            self.reading.update_artifact(key, target_day=self.days[instance_id])
        if visit := next((v for v in self.reading.design.visits if v.target_day == 0), None):
            self.reading.update_artifact(visit.key, is_day_zero=True)

    def add_other_timelines(self, order: int) -> None:
        """A timeline that no activity or instance starts, such as early termination, becomes a visit with no
        encounter.
        """
        started = {
            node.attrs.get("timelineId")
            for node in self.study.design.find_descendants("activities", "instances")
        }
        added = []
        for timeline in self.timelines:
            timeline_instances = timeline.find_children("instances")
            is_standalone = timeline is not self.main and timeline.get("id") not in map(str, started)
            if (
                is_standalone
                and timeline_instances
                and not any(instance.get("encounterId") for instance in timeline_instances)
            ):
                read_label(timeline)
                order += 1
                added.append(
                    self.add_visit(
                        timeline_instances[0],
                        timeline_instances,
                        order,
                        "unscheduled",
                        timeline.get("entryCondition"),
                    ).name
                )
        if added:
            message = f"Timelines with no encounter were read as unscheduled visits: {format_list(added)}."
            self.reading.add_flag("timelines_as_visits", message, info=True)

    def add_visit(
        self, node: SourceNode, instances: list[SourceNode], order: int, kind: str, when: str = ""
    ) -> StudyEventDef:
        refs: dict[str, FormRef] = {}
        remarks = read_notes(node) + [when] * bool(when)
        for instance in instances:
            name, instance_id, first = read_label(instance), instance.get("id"), instances[0].get("id")
            gap = self.days.get(instance_id, 0) - self.days.get(first, 0) if instance_id in self.days else 0
            later = (
                f"{format_count(abs(gap), 'day')} {'later' if gap > 0 else 'earlier'} ({name})."
                if gap
                else ""
            )
            inner = self.study.find_by_id(instance.get("timelineId")).find_children("instances")
            remarks += self.consume_conditions((instance_id, ""))
            for activity in (a for each in (instance, *inner) for a in each.get_list("activityIds")):
                oid = self.forms.get(activity, activity or "F.MISSING")
                condition = " ".join(
                    self.consume_conditions((instance_id, activity), ("", activity), (activity, ""))
                )
                if oid not in refs or later:
                    note = f"{refs[oid].note} Also {later}".strip() if oid in refs else later
                    refs[oid] = self.reading.build_part(
                        FormRef,
                        instance,
                        form_oid=oid,
                        mandatory=not condition,
                        condition=condition,
                        note=note,
                    )
        epoch = self.study.find_by_id(instances[0].get("epochId")) if instances else SourceNode("", {})
        read_code(epoch, "type")
        return self.study.add_artifact(
            StudyEventDef,
            node,
            type=kind,
            mandatory=kind == "scheduled",
            order=order,
            period=read_label(epoch),
            forms=list(refs.values()),
            notes=remarks,
        )

    def consume_conditions(self, *keys: tuple[str, str]) -> list[str]:
        self.used.update(keys)
        return [text for key in keys for text in self.conditions.get(key, [])]
