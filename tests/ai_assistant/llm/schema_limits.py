"""The documented limits of the API's structured output."""

MAX_OPTIONAL = 24
MAX_UNIONS = 16
UNSUPPORTED = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems", "uniqueItems", "oneOf", "prefixItems"),
}


def find_schema_violations(schema):
    """Why the API would refuse this JSON schema. A definition counts each time it is used."""
    violations, counts = [], {"optional": 0, "unions": 0}

    def visit_node(node, inside):
        if ref := node.get("$ref"):
            if ref in inside:
                violations.append(f"{ref} is recursive")
            else:
                visit_node(schema["$defs"][ref.removeprefix("#/$defs/")], {*inside, ref})
            return
        violations.extend(f"{keyword} is not supported" for keyword in UNSUPPORTED.intersection(node))
        if node.get("minItems", 0) > 1:
            violations.append("minItems above 1 is not supported")
        counts["unions"] += "anyOf" in node or isinstance(node.get("type"), list)
        properties = node.get("properties", {})
        if node.get("type") == "object":
            if node.get("additionalProperties") is not False:
                violations.append("additionalProperties must be false")
            if not properties:
                violations.append("an object with no properties can only be empty")
            counts["optional"] += len(set(properties) - set(node.get("required", [])))
        items = [node["items"]] if "items" in node else []
        for inner in [*properties.values(), *node.get("anyOf", []), *node.get("allOf", []), *items]:
            visit_node(inner, inside)

    visit_node(schema, set())
    if counts["optional"] > MAX_OPTIONAL:
        violations.append(f"{counts['optional']} optional parameters; the limit is {MAX_OPTIONAL}")
    if counts["unions"] > MAX_UNIONS:
        violations.append(f"{counts['unions']} parameters with union types; the limit is {MAX_UNIONS}")
    return violations
