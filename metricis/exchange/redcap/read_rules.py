"""Reads REDCap's data quality rules as edit checks."""

from metricis.design.artifacts.forms import Rule
from metricis.design.expressions import list_field_references
from metricis.exchange.identifiers import NameAllocator
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.redcap import terms
from metricis.exchange.tree import SourceNode


def read_rules(rows: list[SourceNode], reading: ParsedDesignFile) -> None:
    """A data quality rule is true for a discrepancy, so the edit check is its negation."""
    forms = {field.name: form for form in reading.design.forms for field in form.fields}
    oids = NameAllocator()
    for row in rows:
        name, logic = row.get("rule_name"), row.get("rule_logic")
        row.get("real_time_execution")
        references = sorted(list_field_references(logic), key=lambda reference: bool(reference.event))
        candidates = [forms[reference.name] for reference in references if reference.name in forms]
        if not candidates:
            reading.losses.add("Data quality rules that name no field or cannot be read", name)
            continue
        text = name.removeprefix(terms.WARNING_PREFIX)
        form = next((f for f in candidates if text.startswith(f"{f.name}: ")), candidates[0])
        message = text.removeprefix(f"{form.name}: ")
        reading.add_artifact(
            Rule,
            row,
            oids.allocate(terms.build_rule_oid(name)),
            name=message[:200],
            form_oid=form.oid,
            expression=f"not (\n{logic}\n)" if "\n" in logic else f"not ({logic})",
            message=message,
            severity="warning" if text != name else "error",
        )
