"""REDCap's table definitions and limits, shared by its XML and CSV formats."""

import json
import re
from collections.abc import Iterable

from metricis.exchange.identifiers import make_identifier

# The data dictionary's columns, as (API name, CSV heading, XML attribute).
COLUMNS = (
    ("field_name", "Variable / Field Name", "Variable"),
    ("form_name", "Form Name", ""),
    ("section_header", "Section Header", "SectionHeader"),
    ("field_type", "Field Type", "FieldType"),
    ("field_label", "Field Label", ""),
    ("select_choices_or_calculations", "Choices, Calculations, OR Slider Labels", ""),
    ("field_note", "Field Note", "FieldNote"),
    (
        "text_validation_type_or_show_slider_number",
        "Text Validation Type OR Show Slider Number",
        "TextValidationType",
    ),
    ("text_validation_min", "Text Validation Min", ""),
    ("text_validation_max", "Text Validation Max", ""),
    ("identifier", "Identifier?", "Identifier"),
    ("branching_logic", "Branching Logic (Show field only if...)", "BranchingLogic"),
    ("required_field", "Required Field?", "RequiredField"),
    ("custom_alignment", "Custom Alignment", "CustomAlignment"),
    ("question_number", "Question Number (surveys only)", "QuestionNumber"),
    ("matrix_group_name", "Matrix Group Name", "MatrixGroupName"),
    ("matrix_ranking", "Matrix Ranking?", "MatrixRanking"),
    ("field_annotation", "Field Annotation", "FieldAnnotation"),
)
OPTIONS = "select_choices_or_calculations"
VALIDATION = "text_validation_type_or_show_slider_number"
EVENT_ATTRIBUTES = {
    "event_name": "EventName",
    "arm_num": "ArmNum",
    "day_offset": "DayOffset",
    "offset_min": "OffsetMin",
    "offset_max": "OffsetMax",
    "unique_event_name": "UniqueEventName",
    "custom_event_label": "CustomEventLabel",
}
TABLES = {
    "dictionary": tuple(column[0] for column in COLUMNS),
    "instruments": ("instrument_name", "instrument_label"),
    "arms": ("arm_num", "name"),
    "events": tuple(EVENT_ATTRIBUTES),
    "mapping": ("arm_num", "unique_event_name", "form"),
    "repeating": ("event_name", "form_name", "custom_form_label"),
    "data_quality_rules": ("rule_name", "rule_logic", "real_time_execution"),
}

# The XML's names for field types and validations, where they differ from the dictionary's.
XML_WORDS = {"dropdown": "select", "notes": "textarea", "integer": "int", "number": "float"}
XML_OPTIONS = {"calc": "Calculation", "slider": "SliderLabels"}
CODED = ("radio", "dropdown", "checkbox")

# The default validation of each field type. Other validations of that type have the same prefix.
VALIDATIONS = {
    "integer": "integer",
    "float": "number",
    "date": "date_ymd",
    "datetime": "datetime_ymd",
    "time": "time",
}

MAX_VARIABLE = 100
MAX_FORM_NAME = 50
MAX_EVENT_NAME = 64
MAX_ARM_NAME = 50
UNIQUE_EVENT_STEM = 18

DEFAULT_ARM = "Arm 1"
# Every event requires a day offset. These labels tell staff, and the importer, that it only sets the order.
UNDATED = {"scheduled": "No fixed day", "unscheduled": "Unscheduled", "common": "At any time"}

REPEAT_LABEL = re.compile(r"(?:; r|^R)epeats every (\d{1,5}) days$")
CONDITION_PREFIX = "Condition for this visit: "
CLASSIC_EVENT = "event_1_arm_1"
EVENT_NUMBER_PREFIX = re.compile(r"^Event \d+: ")
EVENT_TEST = re.compile(r'\[event-name\] = "(\w+)"')
# A data quality rule has no severity, so its name states it.
WARNING_PREFIX = "Warning: "

ANNOTATION_MARKER = re.compile(r"(?:^|\n)metricis:(\w+)=(\".*\")(?=\r?\n|$)")


def infer_data_type(validation: str) -> str:
    start = validation.split("_")[0]
    return next((kind for kind, usual in VALIDATIONS.items() if usual.split("_")[0] == start), "text")


def add_markers(annotation: str, **marks: str) -> str:
    """Appends values that REDCap has no column for to `annotation`. Escapes @, which starts an
    action tag.
    """
    lines = [
        f"metricis:{name}=" + json.dumps(text, ensure_ascii=False).replace("@", "\\u0040")
        for name, text in marks.items()
        if text
    ]
    return "\n".join(filter(None, [annotation, *lines]))


def extract_markers(annotation: str) -> tuple[str, dict[str, str]]:
    try:
        return ANNOTATION_MARKER.sub("", annotation).strip(), {
            m[1]: json.loads(m[2]) for m in ANNOTATION_MARKER.finditer(annotation)
        }
    except ValueError:
        return annotation, {}


def derive_instrument_label(form_name: str) -> str:
    """Returns the label that REDCap gives an instrument created from a data dictionary."""
    return " ".join(word.capitalize() for word in form_name.split("_"))


def derive_event_stem(event_name: str) -> str:
    """Returns the start of the unique name that REDCap generates. Spaces around punctuation are kept."""
    characters = re.sub(r"[^A-Za-z0-9_ ]", "", event_name.strip()).lower()
    return characters.replace(" ", "_")[:UNIQUE_EVENT_STEM].rstrip("_")


def format_event_label(undated: str, interval_days: int | None) -> str:
    if not interval_days:
        return undated
    return (
        f"{undated}; repeats every {interval_days} days" if undated else f"Repeats every {interval_days} days"
    )


def parse_event_label(label: str) -> tuple[str, int | None]:
    """The inverse of `format_event_label`."""
    match = REPEAT_LABEL.search(label)
    return (label[: match.start()], int(match[1])) if match else (label, None)


def join_choices(choices: Iterable[tuple[str, str]]) -> str:
    return " | ".join(f"{code}, {' '.join(label.replace('|', '/').split())}" for code, label in choices)


def split_choices(text: str) -> list[tuple[str, str]]:
    """An entry with no code after one that has a code is the rest of a label that contains a bar."""
    choices: list[tuple[str, str]] = []
    has_code = False
    for entry in filter(str.strip, re.split(r"\||\\n|\n", text)):
        code, comma, label = (part.strip() for part in entry.partition(","))
        if has_code and (not comma or " " in code):
            choices[-1] = choices[-1][0], f"{choices[-1][1]} | {entry.strip()}"
        else:
            choices.append((code, label if comma else code))
            has_code = bool(comma) and " " not in code
    return choices


def build_form_oid(form_name: str) -> str:
    return f"F.{form_name.upper()}"


def build_event_oid(unique_name: str) -> str:
    return f"SE.{unique_name.upper()}"


def build_rule_oid(rule_name: str) -> str:
    return f"R.{make_identifier(rule_name, 'RULE').upper()[:150]}"


def build_arm_oid(number: object) -> str:
    return f"ARM.{number}"
