"""Fields from what the protocol prints: scales, score ranges, lists of data and strata."""

import re
from itertools import pairwise

from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from ai_assistant.tasks.ingestion.forms.safety import iter_sentences
from documents.reading.facts.passages import Excerpt, Passage, ProtocolText
from metricis.design.artifacts.forms import Code, FormField
from metricis.design.library.field_notation import FieldDefinition
from metricis.design.library.forms import LICENCE_NOTICE

SCALE_STEP = re.compile(
    r"(?m)(?:(?<![\w.])(\d{1,2}) ?[=(]|^\W{0,3}(\d{1,2})(?:[.):]| [-–])) ?[“\"]?([A-Za-z][^\n=;]*)"
)
INLINE_END = re.compile(
    r"(?:,? (?:and|or|to) |, ?| )\d{1,2} ?[=(].*|(?:,? (?:and|or|to) |, ?)\d{1,2} ?$|[)”\"].*|\. .*|[ ,.]+$"
)
MIN_SCALE_STEPS = 3
MAX_STEP_GAP = 400
SCORE_RANGE = re.compile(
    r"(?i)\b(?:score[sd]?|scale)\b[^.;]{0,80}?\b(?:rang\w+|from|between|of)\b(?: from| of| between| is)? "
    r"(\d{1,2})"
    r"(?: \([^)]{1,40}\))? ?(?:to|and|-|–) ?(\d{1,3})\b(?! ?(?:days|weeks|min|hours|items|years))"
)
RECORDED_LIST = re.compile(
    r"(?i)\b(?:record(?:ed)?|collect(?:ed)?|document(?:ed)?|captured?|measured?|assess(?:ed)?)\b[^.:]{0,80}?"
    r"(?::|\binclud(?:ing|es?)\b:?)(.{15,500})"
)
STRATIFIED_BY = re.compile(
    r"(?is)stratifi\w+[^.:]{0,90}?(?:\bby\b|according to|based on|:)(?: the following[^:.]{0,40}:)?(.{5,400})"
)
LIST_SEPARATOR = re.compile(r"[;•\uf0b7]|,(?: and| or)? | and (?:by )?")
MAX_ITEM_WORDS = 8
# The score field of each entry whose categories differ between protocols.
SCALE_FIELDS = {"ordinal_status": "ORDINAL_RSORRES", "physician_global": "PHGA_RSORRES"}


def find_printed_scale(passage: Passage) -> tuple[list[Code], Excerpt] | None:
    """The first run of consecutive numbers with labels that starts at 0 or 1, in a passage about a scale."""
    if not re.search("scale|score|rat(?:ed|ing)|grade", passage.title.lower() + passage.lower_text):
        return None
    steps: list[tuple[int, str, int, int]] = []
    position = 0
    while match := SCALE_STEP.search(passage.text, position):
        number, label = int(match[1] or match[2]), INLINE_END.sub("", match[3])
        position = match.start(3) + max(len(label), 1)
        if steps and number == steps[-1][0] + 1 and match.start() - steps[-1][3] < MAX_STEP_GAP:
            steps.append((number, label, match.start(), position))
        elif len(steps) >= MIN_SCALE_STEPS:
            break
        else:
            is_introduced = re.search(
                "scale|score|rated|categor", passage.lower_text[max(match.start() - 200, 0) : match.start()]
            )
            steps = (
                [(number, label, match.start(), position)]
                if number <= 1 and (match[1] or is_introduced)
                else []
            )
    if len(steps) < MIN_SCALE_STEPS:
        return None
    choices = [Code(code=str(number), label=f"{number}: {label}") for number, label, _, _ in steps]
    return choices, Excerpt(passage, steps[0][2], steps[-1][3])


def fit_printed_scale(form: PlannedForm) -> None:
    for name in (SCALE_FIELDS[key] for key in form.entry_keys & SCALE_FIELDS.keys()):
        if scale := next(filter(None, map(find_printed_scale, form.passages)), None):
            source = form.cite_excerpt("Scale", scale[1])
            form.draft.update_field(
                name, data_type="choice", choices=scale[0], minimum=None, maximum=None, source=source
            )
            form.draft.definitions = [d for d in form.draft.definitions if d.field.name != "PHGASCAL"]


def fill_stub(form: PlannedForm) -> None:
    """Gives a stub the scale, score or list of data that its passages print. With none, it stays a stub."""
    fields: list[FormField] = []
    # A section that the row only refers to may be about many other things.
    words = set(re.findall(r"[a-z]{3,}", form.draft.name.lower()))
    form.passages = [p for p in form.passages if p.location or any(word in p.title.lower() for word in words)]
    if scale := next(filter(None, map(find_printed_scale, form.passages)), None):
        source = form.cite_excerpt("Scale", scale[1])
        fields.append(
            FormField(
                name="RATING", label=form.draft.name, data_type="choice", choices=scale[0], source=source
            )
        )
    for sentence in iter_sentences(form):
        if (limits := SCORE_RANGE.search(sentence.text)) and int(limits[1]) < int(limits[2]):
            label = "Total score" if "total" in sentence.text.lower() else "Score"
            source, (low, high) = form.cite_excerpt(label, sentence), map(int, limits.groups())
            if not fields or label == "Total score":
                fields.append(
                    FormField(
                        name="SCORE", label=label, data_type="float", minimum=low, maximum=high, source=source
                    )
                )
            form.draft.notes.append(LICENCE_NOTICE)
            break
    for sentence in iter_sentences(form) if not fields else ():
        if (match := RECORDED_LIST.search(sentence.text)) and len(items := _split_items(match[1])) >= 3:
            source = form.cite_excerpt("Data to record", sentence)
            fields = [_build_listed_field(f"ITEM{n:02}", item, source) for n, item in enumerate(items, 1)]
            break
    if fields:
        form.draft.add_notation("@performed", "Library: Assessment")
        form.draft.definitions += map(FieldDefinition, fields)


def _split_items(text: str) -> list[str]:
    """The items of a list, with their brackets. A list with a clause among its items gives none."""
    masked = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", lambda match: "_" * len(match[0]), text)
    end = match.start() if (match := re.search(r"\.(?:\s+[A-Z]|\s*$)", masked)) else len(text)
    cuts = [(0, 0), *(match.span() for match in LIST_SEPARATOR.finditer(masked, 0, end)), (end, end)]
    spans = [(left[1], right[0]) for left, right in pairwise(cuts) if masked[left[1] : right[0]].strip()]
    if any(
        len(masked[start:stop].split()) > MAX_ITEM_WORDS
        or re.search(r"\b(?:will|is|are|be|should|must)\b", masked[start:stop])
        for start, stop in spans
    ):
        return []
    items = [
        re.sub(r"^(?:\d\)|(?:by |the |and )+)", "", " ".join(text[start:stop].split())).strip(" :")
        for start, stop in spans
    ]
    return [item[0].upper() + item[1:] for item in items if item]


def _build_listed_field(name: str, label: str, source: str) -> FormField:
    is_date = re.match(r"(?i)date\b|.*\bdate$", label)
    return FormField(name=name, label=label, data_type="date" if is_date else "text", source=source)


def fit_randomisation(form: PlannedForm, protocol: ProtocolText) -> None:
    """Adds a field for each stratification factor, with its strata as choices if the protocol prints them."""
    best: tuple[list[str], Excerpt] | None = None
    for passage, offset in protocol.iter_occurrences("stratifi"):
        context = passage.lower_text[max(offset - 250, 0) : offset + 100]
        match = STRATIFIED_BY.match(passage.text, offset)
        if match and "randomi" in context and not re.search("log.?rank|cox|model|analys|test", context):
            items, sentence = _split_items(" ".join(match[1].split())), passage.find_sentence(offset)
            if best is None or (len(items), "(" in "".join(items)) > (len(best[0]), "(" in "".join(best[0])):
                best = items, sentence
    if best is None:
        return
    source = form.cite_excerpt("Stratification", best[1])
    for number, item in enumerate(best[0] or ["as the protocol defines it"], 1):
        bracket = re.search(r"\((.+)\)$", item)
        strata = re.split(r" (?:vs\.?|versus|or) |[,;] (?:or |and )?", bracket[1]) if bracket else []
        strata = list(dict.fromkeys(strata)) if len(strata) > 1 else []
        label = f"Stratum: {item[: bracket.start()].strip() if bracket and strata else item}"
        choices = [Code(code=str(index), label=stratum) for index, stratum in enumerate(strata, 1)]
        field = FormField(
            name=f"STRAT{number}",
            label=label,
            data_type="choice" if choices else "text",
            choices=choices,
            source=source,
        )
        form.draft.definitions.append(FieldDefinition(field))
