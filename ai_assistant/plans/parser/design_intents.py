"""Intents for tasks, amendments and versions."""

import re

from ai_assistant.amendments.models import ImpactReport
from ai_assistant.amendments.parser import parse_amendment
from ai_assistant.plans.parser.builder import MAX_CHOICES, PlanBuilder, strip_quotes
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.intents import MAKE, SHOW, intents
from ai_assistant.plans.tools.tasks import build_tool_name
from ai_assistant.registry import get_task_registry
from changesets.models import CLOSED_STATUSES, ChangeSetStatus
from documents.models import ProcessingStatus
from metricis.design.models import get_published_version, get_working_design
from metricis.text.normalization import fold_case
from metricis.text.rules import NoMatchError

NEW = r"(?:the |our |my |this )?(?:new |newest |latest |amended |updated |revised |uploaded |current )?"
FILE = r"(?P<file>\"[^\"]+\"|\S+\.\w{3,4})"
PROTOCOL = rf"(?:{NEW}protocol(?: amendment| document)?|(?:the protocol )?{FILE})"
VERSION = (
    r"(?:the )?(?:(?:version |v)\d{1,6}|(?:study )?design|"
    r"(?:latest|newest|current|draft|published|previous|last)(?: version| design| one)?)"
)
NUMBERED = rf"{VERSION}|\d{{1,6}}"
FORMATS = {
    "ODM 1.3.2": ("odm", r"odm( ?1\.3(\.2)?)?"),
    "ODM 2.0": ("odm2", r"odm ?2(\.0)?"),
    "USDM": ("usdm", r"usdm( ?4)?"),
    "REDCap": ("redcap", r"redcap"),
    "Excel": ("xlsx", r"excel|xlsx"),
}


def _resolve_document_id(draft: PlanBuilder, file: str) -> str:
    """The id of the document with this name, or else of the newest protocol."""
    usable = draft.study.documents.filter(archived_at=None).exclude(processing_status=ProcessingStatus.FAILED)
    documents = list(usable.order_by("-created_at").values_list("pk", "filename", "document_type"))
    for pk, name, kind in documents:
        if fold_case(name) == fold_case(strip_quotes(file)) if file else kind == "protocol":
            return str(pk)
    if file:
        choices = {name: f'"{name}"' for _, name, _ in documents[:MAX_CHOICES]}
        raise AmbiguousInputError(f"This study has no document “{strip_quotes(file)}”.", file, choices)
    raise AmbiguousInputError(
        "This study has no protocol yet. Upload it on the Documents tab, and ask again."
    )


@intents.register(
    r"(?:set ?up|build|create|configure|design|start) (?:the |a |this |our |my )?(?:new )?(?:study|trial)"
    rf"(?: design)?(?: (?:from|using|with) {PROTOCOL})?",
    rf"(?:extract|build|draft) the (?:schedule(?: of activities)?|visits and forms|design|soa) "
    rf"from {PROTOCOL}",
)
def start_protocol_ingestion(draft: PlanBuilder, file: str = "") -> None:
    draft.add_step("start_protocol_ingestion", protocol_document_id=_resolve_document_id(draft, file))


@intents.register(
    rf"(?:read|ingest|process|analy[sz]e|load|import|parse) {PROTOCOL}",
    rf"(?:amend|update) the (?:study|design) (?:from|with|using|to match) {PROTOCOL}",
    rf"compare {PROTOCOL} (?:with|to|against) the (?:current |published )?(?:design|study)",
    rf"what(?: has|'s)? changed in {PROTOCOL}",
    r"(?:we have|there is|i(?: have)? uploaded) an? (?:new|amended|updated|revised) protocol(?: version)?",
)
def read_protocol(draft: PlanBuilder, file: str = "") -> None:
    """Once there is a design, a protocol is an amendment to it."""
    if draft.study.versions.exists():
        draft.run = draft.add_step(
            "start_amendment_analysis", protocol_document_id=_resolve_document_id(draft, file)
        )
    else:
        start_protocol_ingestion(draft, file)


@intents.register(rf"import (?:the |a )?(?:study )?design from {FILE}")
def import_design(draft: PlanBuilder, file: str) -> None:
    draft.add_step("start_design_import", document_id=_resolve_document_id(draft, file))


@intents.register(rf"{MAKE} (?P<text>(?:[\w-]+ ){{0,5}}batter(?:y|ies)\b.*)")
def start_battery_config(draft: PlanBuilder, text: str) -> None:
    plain = re.fullmatch(r"(?i)(the )?(cognitive )?batter(y|ies)( from the protocol)?", text)
    draft.add_step("start_battery_config", **({} if plain else {"description": text}))


@intents.register(r"(?:link|attach|assign) (?:the )?batter(?:y|ies) (?:to|with) (?:the |their )?visits")
def start_event_linking(draft: PlanBuilder) -> None:
    if any(call.tool in ("start_battery_config", "start_protocol_ingestion") for call in draft.calls):
        raise AmbiguousInputError(
            "Batteries can be linked only once you have applied the ChangeSet that adds them and the visits. "
            "Ask for the first part now, and for the links after that."
        )
    draft.add_step("start_event_linking")


@intents.register(
    rf"{MAKE} (?:the |a )?(?:informed )?consents?(?: forms?| versions?)?(?: from the protocol)?"
)
def start_consent_config(draft: PlanBuilder) -> None:
    draft.add_step("start_consent_config")


@intents.register(
    r"(?:run|start|do|perform) (?:the |an? )?(?P<name>.+?)(?: task)?",
    r"(?P<name>supervise) the (?:trial|study)",
)
def start_named_task(draft: PlanBuilder, name: str) -> None:
    name = (
        "trial supervision"
        if name.lower() in ("supervise", "supervision")
        else fold_case(name.replace("_", " "))
    )
    found = [
        one
        for one in get_task_registry().values()
        if name in (one.task_type.replace("_", " "), fold_case(one.name))
    ]
    if not found:
        raise NoMatchError
    if reading := {"protocol_ingestion": start_protocol_ingestion, "amendment_analysis": read_protocol}.get(
        found[0].task_type
    ):
        reading(draft)
    else:
        draft.add_step(build_tool_name(found[0]))


def draft_amendment(draft: PlanBuilder, clauses: list[str]) -> None:
    """For the clauses that no intent fits."""
    text = re.sub(r"(?i)^(amend|change|update) the (study|design|protocol)( to|:) ", "", "; ".join(clauses))
    understood = parse_amendment(text, get_working_design(draft.study))
    if understood.unread or not understood.proposals:
        reason = " ".join(f"“{clause.text}”: {clause.why}" for clause in understood.unread[:3])
        raise AmbiguousInputError(
            f"I cannot draft that as a change to the design. {reason or 'It would change nothing.'}"
        )
    draft.run = draft.add_step("draft_design_changes", description=text)


@intents.register(
    rf"(?:{SHOW}|what(?: is|'s| would be)|assess|analy[sz]e|check|report) (?:the|its|their) (?:impact|effect)"
    rf"(?: report)?(?: of (?P<source>it|that|this|{PROTOCOL}|the (?:latest |last )?(?:amendment|changes?)))?"
    r"(?: (?:on|for) (?P<who>.+))?",
    rf"(?:{SHOW} )?who (?:is|would be|will be) affected",
    r"filter the impact(?: report)? (?:by|to) (?P<who>.+)",
)
def show_impact(draft: PlanBuilder, source: str = "", file: str = "", who: str = "") -> None:
    if not draft.study.versions.exists():
        choices = {"Set up the study from the protocol": "Set up the study from the protocol"}
        raise AmbiguousInputError(
            "This study has no design yet, so there is nothing to have an impact on.", "", choices
        )
    if not draft.run and (file or "protocol" in source.lower()):
        read_protocol(draft, file)
    if not draft.run:
        if draft.calls and not who:
            raise AmbiguousInputError(
                "The impact of what? I can assess a described change, a protocol or a ChangeSet."
            )
        _select_latest_amendment(draft)
    everyone = not who or re.fullmatch(
        r"(?i)(the |all |our )?(participants|patients|subjects|study)|everyone", who
    )
    draft.add_step(
        "show_impact",
        run_id=draft.run,
        **({} if everyone else {"cohort_id": draft.resolve_or_define_cohort(who).id}),
    )


def _select_latest_amendment(draft: PlanBuilder) -> None:
    report = (
        ImpactReport.objects.visible_to(draft.access)
        .exclude(changeset__status=ChangeSetStatus.REJECTED)
        .first()
    )
    waiting = draft.study.changesets.exclude(status__in=CLOSED_STATUSES).filter(impact_reports=None).first()
    if report and not (
        waiting and waiting.created_at > report.created_at and waiting != report.plan_changeset
    ):
        draft.run = str(report.run_id)
        draft.notes.append(f"This is the latest impact report: “{report}”, as of {report.as_of}.")
    elif waiting:
        draft.run = draft.add_step("start_amendment_analysis", changeset_id=str(waiting.pk))
    else:
        raise AmbiguousInputError(
            "The impact of what? Describe the change, or upload the new protocol and ask me to read it."
        )


@intents.register(
    rf"(?:{SHOW} |what(?: is|'s| would be) )?the impact of (?P<change>\w+ing .+)",
    r"what (?:happens |changes )?if we (?P<change>.+)",
)
def show_impact_of_change(draft: PlanBuilder, change: str) -> None:
    if not draft.study.versions.exists():
        raise NoMatchError
    verbs = {"adding": "add", "removing": "remove", "dropping": "drop", "moving": "move", "widening": "widen"}
    first, _, rest = change.partition(" ")
    draft_amendment(draft, [f"{verbs.get(first.lower(), first)} {rest}"])
    show_impact(draft)


def _resolve_version_number(draft: PlanBuilder, words: str) -> int:
    if digits := re.search(r"\d+", words):
        return int(digits[0])
    lowercase_text, newest = words.lower(), draft.study.versions.last()
    version = get_published_version(draft.study) if "published" in lowercase_text else newest
    if version is None or ("draft" in lowercase_text and version.is_released):
        raise AmbiguousInputError("This study has no such version yet.")
    if "current" in lowercase_text and not version.is_released and version.number > 1:
        choices = {"The published one": "the published version", "The draft": "the draft"}
        raise AmbiguousInputError("Do you mean the published version or the draft?", words, choices)
    return version.number - ("previous" in lowercase_text)


@intents.register(
    rf"compare (?:versions )?(?P<old>{NUMBERED}) (?:and|with|to|against|vs\.?|versus) (?P<new>{NUMBERED})",
    rf"(?:{SHOW} )?(?:what(?: has|'s)? changed|the (?:differences?|changes)|diff) (?:between|from) "
    rf"(?:versions )?(?P<old>{NUMBERED}) (?:and|to) (?P<new>{NUMBERED})",
    rf"(?:{SHOW} )?what(?: has|'s)? changed in (?P<new>{VERSION})",
    r"compare (?:the )?(?:(?:last|latest) two )?versions",
)
def compare_versions(draft: PlanBuilder, old: str = "", new: str = "latest") -> None:
    number = _resolve_version_number(draft, new)
    against, version = sorted([_resolve_version_number(draft, old) if old else number - 1, number])
    if against < 1 or against == version:
        raise AmbiguousInputError("That needs two different versions of the design.")
    draft.add_step("compare_versions", version=version, against=against)


@intents.register(
    rf"(?:export|download) (?P<which>{VERSION})(?: (?:to|as|in|for) (?:an? )?(?P<to>.+?)(?: file| format)?)?"
)
def export_version(draft: PlanBuilder, which: str, to: str = "") -> None:
    formats = [name for name, pattern in FORMATS.values() if re.fullmatch(rf"(?i)(cdisc )?({pattern})", to)]
    if not formats:
        raise AmbiguousInputError(
            "In which format?", to or which, {f: f if to else f"{which} as {f}" for f in FORMATS}
        )
    draft.add_step("export_version", version=_resolve_version_number(draft, which), format=formats[0])
