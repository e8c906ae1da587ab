"""The table of phrases that tests the text parsers and each of their callers. None means "not understood"."""

from metricis.text.durations import Duration
from metricis.text.intervals import Interval
from metricis.text.timepoints import RelativePeriod, Timepoint, TimepointRange

NUMBERS = {
    "−2.5": -2.5, "1,500": 1500, "Twenty-one": 21, "one hundred and twenty": 120, "six (6)": 6,
    "two thousand five hundred": 2500, "7,5": None, "six (7)": None, "1.2.3": None,
}  # fmt: skip
DURATIONS = {
    "6 weeks": Duration(6, "week"),
    "a week": Duration(1, "week"),
    "twenty-eight calendar days": Duration(28, "day"),
    "six (6) months": Duration(6, "month"),
    "21-day": Duration(21, "day"),
    "24h": Duration(24, "hour"),
    "1½ years": Duration(1.5, "year"),
    "two and a half hours": Duration(2.5, "hour"),
    "half an hour": Duration(30, "minute"),
    "one hour and a half": Duration(90, "minute"),
    "1 hour 30 minutes": Duration(90, "minute"),
    **dict.fromkeys(
        ["4-6 weeks", "4 to 6 weeks", "2 or 3 days", "2 weeks to 3 months", "1,5 hours", "1/2 day"]
    ),
    **dict.fromkeys(["between 2 weeks and 3 months", "30 ± 7 days", "4, 8 and 12 weeks", "Week 4 Day 1"]),
    **dict.fromkeys(["half a day", "a week and a half", "5 working days", "1¼ hours", "twice a day"]),
}
FREQUENCIES = {
    "every 12 weeks": Duration(12, "week"),
    "Q3W": Duration(3, "week"),
    "every other day": Duration(2, "day"),
    "quarterly": Duration(3, "month"),
    "6-monthly": Duration(6, "month"),
    "at 4-week intervals": Duration(4, "week"),
    **dict.fromkeys(["twice weekly", "every 4 to 6 weeks", "bi-weekly", "every 0 days"]),
}
# The days before and after.
WINDOWS = {
    "±3 days": (3, 3),
    "+/- 1 week": (7, 7),
    "plus or minus two days": (2, 2),
    "\uf0b13": (3, 3),
    "−1/+2 weeks": (7, 14),
    "+5/-2 days": (2, 5),
    "-3 days to +1 week": (3, 7),
    "(+3 days)": (0, 3),
    "-3 to 0 days": (3, 0),
    "0 to +7 days": (0, 7),
    "a week either side": (7, 7),
    "2 days before to 5 days after": (2, 5),
    "within 3 days of the scheduled date": (3, 3),
    **dict.fromkeys(["3 days", "±10%", "±2-3 days", "±2 working days", "±1,5 days"]),
}
INTERVALS = {
    "7.0 to 10.5%": Interval(7, 10.5, "%"),
    "≥30 to <90 mg/dL": Interval(30, 90, "mg/dl", high_inclusive=False),
    "between 18.5 and 35 kg/m², inclusive": Interval(18.5, 35, "kg/m2"),
    "10–23": Interval(10, 23),
    "-2.5 to -1.0": Interval(-2.5, -1),
    "less than or equal to 2.5 times the upper limit of normal": Interval(None, 2.5, "uln"),
    ">= 1.5 × 10⁹/L": Interval(1.5, None, "x109/l"),
    "at least 100,000/mm3": Interval(100_000, None, "/mm3"),
    "<60 mL/min/1.73 m2": Interval(None, 60, "ml/min/173m2", high_inclusive=False),
    "not exceeding 450 msec": Interval(None, 450, "ms"),
    "50 kg or more": Interval(50, None, "kg"),
    "<140 and >90 mmHg": Interval(90, 140, "mmhg", False, False),
    "18 ≤ BMI < 30": Interval(18, 30, high_inclusive=False),
    **dict.fromkeys(["65 to 18", "≥7,5%", "≥100.000/mm3", "<140/90 mmHg", "5 mg to 10 kg", "2020-01-05"]),
    **dict.fromkeys(["not between 5 and 10", "≥100 000/mm3", "7,0 to 10,5%", "over 2 million"]),
}
# The youngest and oldest age in completed years.
AGES = {
    "not less than 18 years of age": (18, None),
    "no younger than 18": (18, None),
    "not under the age of 18": (18, None),
    "not older than 75 years": (None, 75),
    "not more than 75 years old": (None, 75),
    "at least eighteen years old": (18, None),
    "18 years of age or older": (18, None),
    "aged 65+": (65, None),
    "age ≥18 years": (18, None),
    "minimum age of 12": (12, None),
    "from the age of 7": (7, None),
    "older than 65": (65, None),
    "under 18 years of age": (None, 17),
    "17 years or younger": (None, 17),
    "aged 18-65": (18, 65),
    "aged (18-65 years)": (18, 65),
    "aged 18 but under 65": (18, 64),
    "between the ages of 18 and 65": (18, 65),
    "6 months to 17 years of age": (0, 17),
    "aged 6 to 30 months": (0, 2),
    "aged 12 to less than 18 years": (12, 17),
    "at least 18 and no more than 80 years of age": (18, 80),
    "18 years or older but younger than 65": (18, 64),
    "not younger than 18 or older than 65": (18, 65),
    "in their 60s": (60, 69),
    **dict.fromkeys(["aged 65 to 18", "aged 18 to 650", "at least 50 kg"]),
    **dict.fromkeys(["younger than 18 or older", "at least 65 years or younger"]),
}
TIMEPOINTS = {
    "Week 12": (Timepoint("week", 12),),
    "Day −1": (Timepoint("day", -1),),
    "C2D8": (Timepoint("day", 8, cycle=2),),
    "Visit four": (Timepoint("visit", 4),),
    "Cycle 1 Days 1, 8 and 15": tuple(Timepoint("day", day, cycle=1) for day in (1, 8, 15)),
    "Days 1 and 8 of Cycle 2": tuple(Timepoint("day", day, cycle=2) for day in (1, 8)),
    "Weeks 4, 8, and 12": tuple(Timepoint("week", week) for week in (4, 8, 12)),
    "at 3, 6 and 12 months": tuple(Timepoint("month", month, is_elapsed=True) for month in (3, 6, 12)),
    "at baseline, 6 weeks and 3 months": (
        Timepoint("day", 0, anchor="baseline", is_elapsed=True),
        Timepoint("week", 6, is_elapsed=True),
        Timepoint("month", 3, is_elapsed=True),
    ),
    "30 days after the last dose": (Timepoint("day", 30, anchor="last dose", is_elapsed=True),),
    "30 days (±7) after the last dose": (Timepoint("day", 30, anchor="last dose", is_elapsed=True),),
    "Day 1 and 2 hours after dosing": (
        Timepoint("day", 1),
        Timepoint("hour", 2, anchor="dosing", is_elapsed=True),
    ),
    "Days 1,8,15": tuple(Timepoint("day", day) for day in (1, 8, 15)),
    "Weeks 4, 12 and every 12 weeks thereafter": (
        Timepoint("week", 4),
        TimepointRange(Timepoint("week", 12), None, Duration(12, "week")),
    ),
    "Week 8, then every 4 weeks until Week 24": (
        TimepointRange(Timepoint("week", 8), Timepoint("week", 24), Duration(4, "week")),
    ),
    **dict.fromkeys(
        ["Cycles 1-3 Day 1", "Days 1 and 15 of Cycles 1 and 2", "Week 4 - 30 days after surgery"]
    ),
    "2 weeks before surgery": (Timepoint("week", -2, anchor="surgery", is_elapsed=True),),
    "Days -28 to -1": (TimepointRange(Timepoint("day", -28), Timepoint("day", -1)),),
    "Days 1-5": (TimepointRange(Timepoint("day", 1), Timepoint("day", 5)),),
    "Week 24 onwards": (TimepointRange(Timepoint("week", 24), None),),
    **dict.fromkeys(
        ["Weeks 68 to 140, every 12 weeks", "every 12 weeks from Week 68 to Week 140"],
        (TimepointRange(Timepoint("week", 68), Timepoint("week", 140), Duration(12, "week")),),
    ),
    **dict.fromkeys(["Week 12 or 16", "Week 12 or Week 16", "Weeks 8 to 4", "Day 7/8", "4 and 8"]),
    **dict.fromkeys(
        ["every 12 weeks", "for 6 weeks", "a 21-day cycle", "±3 days", "18 years of age", "Week 4 Day 1"]
    ),
}
RELATIVE_PERIODS = {
    "within 6 months before screening": RelativePeriod(Interval(None, 6, "month"), "before", "screening"),
    "in the past year": RelativePeriod(Interval(None, 1, "year"), "before"),
    "within thirty days of Day 1": RelativePeriod(Interval(None, 30, "day"), "either", "day 1"),
    "at least 4 weeks after the first dose": RelativePeriod(Interval(4, None, "week"), "after", "first dose"),
    "7 to 14 days prior to surgery": RelativePeriod(Interval(7, 14, "day"), "before", "surgery"),
    "within 30 days or 5 half-lives": None,
}
# The words that each sentence negates, out of MRI, ECG and PET.
NEGATIONS = {
    "No MRI, ECG or PET": {"MRI", "ECG", "PET"},
    "No MRI, ECG": {"MRI"},
    "No MRI is needed and ECG is done": {"MRI"},
    "You won’t be asked to have an MRI, but PET is done": {"MRI"},
    "ECG without MRI and with PET": {"MRI"},
    "PET is done; MRI and ECG are not required": {"MRI", "ECG"},
    "Use PET instead of MRI": {"MRI"},
    "No more than 2 MRI scans": set(),
    "ECG with or without PET": set(),
}
SAME_NAMES = [
    ("Haemoglobin", "hemoglobin"), ("Tumour assessments", "Tumor assessment"), ("Diarrhoea", "diarrhea"),
    ("Randomisation", "Randomization"), ("Wk 02", "WEEK2"), ("Biopsies", "biopsy"), ("Oedema", "edema"),
    ("Type II diabetes", "diabetes type 2"), ("BMI", "Body mass index"), ("EOT", "End of Treatment"),
    ("AEs", "Adverse events"), ("hypertenison", "Hypertension"), ("Ménière’s disease", "Menieres disease"),
]  # fmt: skip
DIFFERENT_NAMES = [
    ("hypotension", "hypertension"), ("Week 12", "Week 13"), ("Day -1", "Day 1"), ("abduction", "adduction"),
    ("Hepatitis A", "Hepatitis B"), ("Hepatitis A", "Hepatitis"), ("microcytic anaemia", "macrocytic anemia"),
    ("symptomatic", "asymptomatic"), ("prednisone", "prednisolone"), ("creatine", "creatinine"),
    ("small cell lung cancer", "non-small cell lung cancer"), ("dysphagia", "dysphasia"),
    ("Factor VII", "Factor VIII"), ("Cycle 1 Day 2", "Cycle 2 Day 1"), ("Day 1.5", "Day 15"),
]  # fmt: skip
