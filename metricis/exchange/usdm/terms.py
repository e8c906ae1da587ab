"""The CDISC terms that the USDM writer and reader share, as (code, decode)."""

CODE_SYSTEM = "http://www.cdisc.org"
CODE_SYSTEM_VERSION = "2026-03-27"
EXTENSION_URL_PREFIX = "urn:"
"""Comes before an extension's name, which USDM wants as a URL."""

FIXED = "C201358", "Fixed Reference"
AFTER = "C201356", "After"
BEFORE = "C201357", "Before"
START_TO_START = "C201355", "Start to Start"
END_TO_START = "C201353", "End to Start"
VISIT = "C25716", "Visit"
OFFICIAL_TITLE = "C207616", "Official Study Title"
WITHIN_STUDY = "C188866", "Data Generated Within Study"
INTERVENTIONAL = "C98388", "Interventional Study"
SPONSOR = "C70793", "Clinical Study Sponsor"
YEAR = "C29848", "Year"
UNKNOWN = "C17998", "Unknown"
CRITERIA = {"inclusion": ("C25532", "Inclusion Criteria"), "exclusion": ("C25370", "Exclusion Criteria")}
PHASES = {
    "1": ("C15600", "Phase I Trial"),
    "1/2": ("C15693", "Phase I/II Trial"),
    "2": ("C15601", "Phase II Trial"),
    "2/3": ("C15694", "Phase II/III Trial"),
    "3": ("C15602", "Phase III Trial"),
    "4": ("C15603", "Phase IV Trial"),
}
OBJECTIVE_LEVELS = {
    "primary": ("C85826", "Trial Primary Objective"),
    "secondary": ("C85827", "Trial Secondary Objective"),
    "exploratory": ("C163559", "Trial Exploratory Objective"),
}
ENDPOINT_LEVELS = {
    "primary": ("C94496", "Primary Endpoint"),
    "secondary": ("C139173", "Secondary Endpoint"),
    "exploratory": ("C170559", "Exploratory Endpoint"),
}
FEMALE, MALE = ("C16576", "Female"), ("C20197", "Male")
BOTH_SEXES = "C49636", "Both"
SEXES = {"female": (FEMALE,), "male": (MALE,), "both": (FEMALE, MALE)}
DATA_TYPES = {
    "text": "string",
    "integer": "integer",
    "float": "float",
    "date": "date",
    "time": "time",
    "datetime": "datetime",
    "boolean": "boolean",
}
