"""Prints the differences between each real pair of protocol versions, beside the labelled changes."""

import json
from collections import Counter

from ai_assistant.amendments.change_summary import compare_with_summary
from ai_assistant.amendments.protocol_merge import merge_protocols
from ai_assistant.tasks.ingestion.propose import propose_design
from documents.reading.reader import read
from metricis.design.design import Design
from tests.shared import SHARED


def print_differences(old, new):
    design = Design(proposal.artifact for proposal in propose_design(old).proposals)
    merge = merge_protocols(old, new, design)
    for text in compare_with_summary("", merge.differences, design, merge.names)[1]:
        print(f"  found: {' '.join(text.split())[:150]}")
    for text in merge.not_compared:
        print(f"  not compared: {text}")
    print(f"  items: {dict(Counter(proposal.artifact.noun for proposal in merge.proposed.proposals))}")
    return merge


if __name__ == "__main__":
    for directory in sorted((SHARED / "corpus-amendments").iterdir()):
        print(directory.name)
        print_differences(read(directory / "old.pdf"), read(directory / "new.pdf"))
        for change in json.loads((directory / "changes.json").read_text(encoding="utf-8"))["changes"]:
            print(f"  labelled: {change['change']}")
