"""Constants shared by the ODM readers and writers."""

# The prefix that expresses a "collect only if" condition as an ODM collection exception.
UNLESS_PREFIX = "Not collected unless: "
EXPRESSION_CONTEXT = "Metricis"
NOTE_CONTEXT = "Note"
NOTE_SEPARATOR = "\n\n"

# Maps each field type to the ODM data types imported as it. The first is used for export.
DATA_TYPES = {
    "text": ("text", "string", "URI", "durationDatetime", "intervalDatetime"),
    "integer": ("integer",),
    "float": ("float", "double", "decimal"),
    "date": ("date", "partialDate", "incompleteDate"),
    "time": ("time", "partialTime", "incompleteTime"),
    "datetime": ("datetime", "partialDatetime", "incompleteDatetime"),
    "boolean": ("boolean",),
    "file": ("base64Binary", "hexBinary"),
}
# These ODM data types add nothing to the field type. Any other is stored in the field's `format`.
PLAIN_TYPES = {"string", "double", "decimal", *(names[0] for names in DATA_TYPES.values())}
