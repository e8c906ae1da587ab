from documents.reading.facts import find_facts
from documents.reading.model import DocumentPage
from documents.reading.sections import find_sections

# Long enough to show where lines wrap.
PROSE = "\n".join(
    ["The trial follows good clinical practice and the laws of each country where it is run."] * 6
)


def extract_facts(*texts):
    pages = [DocumentPage(number, 600, 800, text) for number, text in enumerate(texts, 1)]
    return find_facts(pages, find_sections(pages))


def extract_criteria_facts(inclusion, exclusion="1. Smoking.\n2. Pregnancy."):
    return extract_facts(
        f"1 INTRODUCTION\n{PROSE}\n2 POPULATION\n2.1 Inclusion Criteria\n{inclusion}\n"
        f"2.2 Exclusion Criteria\n{exclusion}\n3 TREATMENT\n{PROSE}"
    )
