"""Design checks for OIDs, names, references and duplicate artifacts."""

import re
from collections.abc import Iterator

from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, Key
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef, StudyInfo
from metricis.design.checks.context import CheckContext, cache_per_artifact, iter_duplicates
from metricis.design.checks.finding import DesignFinding, register_error, register_warning
from metricis.text.normalization import fold_case

OID_MALFORMED = register_error("oid_malformed", "Remove the spaces around the OID and any line break in it.")
OID_UNUSUAL = register_warning("oid_unusual", "Use only letters, digits, dots, hyphens and underscores.")
OID_DUPLICATE = register_error("oid_duplicate", "Give each its own OID.")
OID_SIMILAR = register_warning("oid_similar", "Change one OID: some systems ignore type and letter case.")
NAME_MISSING = register_error("name_missing", "Give it a name.")
NAME_DUPLICATE = register_warning(
    "name_duplicate", "Rename one so that sites can tell them apart, or remove the copy."
)
REFERENCE_MISSING = register_error(
    "reference_missing", "Add or accept what it refers to, or remove the reference."
)
INFO_DUPLICATE = register_error("study_info_duplicate", "Keep one study description.")
CRITERION_EMPTY = register_error("criterion_empty", "Enter the criterion's text, or remove it.")
CRITERION_DUPLICATE = register_warning("criterion_duplicate", "Correct the text, or remove the copy.")

PLAIN_OID = re.compile(r"[A-Za-z0-9_.-]+")


@cache_per_artifact
def _collect_references(artifact: Artifact) -> frozenset[Key]:
    return frozenset(artifact.iter_references())


def check_identity(context: CheckContext) -> Iterator[DesignFinding]:
    design, present = context.design, set(context.design.by_key)
    seen: dict[str, Artifact] = {}
    keys: set[Key] = set()
    for artifact in design:
        key = artifact.key
        oid = key[1]
        if not PLAIN_OID.fullmatch(oid):
            if oid != " ".join(oid.split()):
                yield OID_MALFORMED.build_finding(artifact, f"The OID “{oid}” has stray spacing.")
            else:
                yield OID_UNUSUAL.build_finding(
                    artifact, f"The OID “{oid}” has characters that some systems refuse."
                )
        other = seen.setdefault(oid.casefold(), artifact)
        if key in keys:
            yield OID_DUPLICATE.build_finding(
                artifact, f"{artifact.name} has the OID {oid}, and so has {other.name}."
            )
        elif other is not artifact:
            yield OID_SIMILAR.build_finding(
                artifact, f"The OID {oid} is like that of the {other.noun} {other.name}."
            )
        keys.add(key)
        if not artifact.name.strip():
            yield NAME_MISSING.build_finding(artifact, f"The {artifact.noun} {oid} has no name.")
        for kind, target in sorted(_collect_references(artifact) - present):
            missing = f"the {ARTIFACT_TYPES[kind].noun} {target}"
            yield REFERENCE_MISSING.build_finding(
                artifact, f"{artifact.name} refers to {missing}, which is not in the design."
            )


def check_duplicates(context: CheckContext) -> Iterator[DesignFinding]:
    groups: list[list[Arm] | list[FormDef] | list[StudyEventDef]] = [context.all(Arm), context.design.forms]
    for group in (*groups, *context.visit_sequences):
        for first, second in iter_duplicates(group, lambda artifact: fold_case(artifact.name)):
            for artifact in (first, second):
                yield NAME_DUPLICATE.build_finding(
                    artifact, f"Another {artifact.noun} is also called {artifact.name}."
                )
    for info in context.all(StudyInfo)[1:]:
        yield INFO_DUPLICATE.build_finding(info, "The design has more than one study description.")
    criteria = context.all(EligibilityCriterion)
    for criterion in criteria:
        if not criterion.text.strip():
            yield CRITERION_EMPTY.build_finding(criterion, f"{criterion.name} has no text.")
    for original, copy in iter_duplicates(criteria, lambda criterion: fold_case(criterion.text)):
        yield CRITERION_DUPLICATE.build_finding(copy, f"{copy.name} has the same text as {original.name}.")
