"""The modules that a new installation starts with. Minutes, ages and forms are model-estimated planning values."""

from django.db import migrations


def ms(name, label, most=10_000, least=0):
    return name, label, "float", "ms", least, most


def percent(name, label):
    return name, label, "float", "%", 0, 100


def score(name, label, most=None, unit=""):
    return name, label, "integer", unit, 0, most


# Code, name, other names, domains, minutes, youngest age, languages, practice effect, alternate forms, outputs.
FREE = [
    ("SRT", "Simple reaction time", "simple RT", "processing speed", 2.5, 5, "", "low", 0,
     [ms("RT", "Median reaction time"), score("EARLY", "Responses before the stimulus")]),
    ("CRT", "Choice reaction time", "choice RT", "processing speed, attention", 3.5, 6, "", "low", 0,
     [ms("RT", "Median reaction time, correct trials"), percent("ACC", "Correct responses")]),
    ("VIGIL", "Vigilance", "psychomotor vigilance, PVT, continuous performance", "attention", 6, 6, "", "low", 0,
     [ms("RT", "Median reaction time"), score("LAPSES", "Lapses"), score("FALSE", "False starts")]),
    ("WORDS", "Word list learning", "word list, list learning", "episodic memory", 7, 7, "en", "high", 5,
     [score("TOTAL", "Words recalled over all trials", unit="words"), score("INTRUDE", "Intrusions")]),
    ("PAIRS", "Paired associates", "paired associate, paired associate learning, paired associates learning",
     "episodic memory", 6.5, 5, "", "high", 3,
     [score("ERRORS", "Total errors"), percent("FIRST", "Pairs correct at the first attempt")]),
    ("SYMDIG", "Symbol-digit matching", "symbol digit, digit symbol", "processing speed, attention", 2.5, 8, "",
     "high", 5, [score("CORRECT", "Correct matches"), score("ERRORS", "Errors")]),
    ("DSPAN", "Digit span", "", "working memory, attention", 5, 6, "", "low", 0,
     [score("FORWARD", "Longest span forwards", 12, "digits"), score("BACK", "Longest span backwards", 12, "digits")]),
    ("CORSI", "Corsi blocks", "Corsi, Corsi block tapping, spatial span", "working memory, visuospatial ability",
     4.5, 5, "", "low", 0, [score("SPAN", "Longest span", 9, "blocks"), score("CORRECT", "Sequences correct")]),
    ("NBACK", "N-back", "2-back", "working memory, executive function", 7.5, 8, "", "high", 3,
     [percent("ACC", "Correct responses"), ("DPRIME", "Sensitivity (d′)", "float", "", -8, 8),
      ms("RT", "Median reaction time")]),
    ("GONOGO", "Go/no-go", "", "inhibition, attention, executive function", 6, 5, "", "low", 0,
     [percent("COMMIT", "Commission errors"), percent("OMIT", "Omission errors"), ms("RT", "Median go reaction time")]),
    ("FLANKER", "Flanker", "Eriksen flanker", "inhibition, attention, executive function", 4, 5, "", "moderate", 0,
     [ms("EFFECT", "Incongruent minus congruent time", 2000, -2000), percent("ACC", "Correct responses")]),
    ("STROOP", "Stroop", "", "inhibition, executive function", 4.5, 8, "en", "moderate", 0,
     [ms("EFFECT", "Incongruent minus congruent time", 2000, -2000), percent("ACC", "Correct responses")]),
    ("STOP", "Stop signal", "", "inhibition, executive function", 10, 7, "", "moderate", 0,
     [ms("SSRT", "Stop-signal reaction time", 2000), percent("STOPPED", "Successful stops")]),
    ("SWITCH", "Task switching", "", "executive function, cognitive flexibility", 6, 7, "", "moderate", 0,
     [ms("COST", "Switch cost", 3000, -3000), percent("ACC", "Correct responses")]),
    ("TRAILS", "Trail making", "TMT, trails A, trails B",
     "executive function, cognitive flexibility, processing speed", 5, 9, "", "high", 3,
     [("A", "Part A time", "float", "s", 0, 300), ("B", "Part B time", "float", "s", 0, 300)]),
    ("FLUENCY", "Verbal fluency", "category fluency, letter fluency, semantic fluency, phonemic fluency",
     "language, executive function", 3.5, 6, "en", "moderate", 2,
     [score("LETTER", "Words by letter", unit="words"), score("CATEGORY", "Words by category", unit="words")]),
    ("RECALL", "Word list delayed recall", "delayed word list recall",
     "delayed recall, episodic memory", 2, 7, "en", "high", 5,
     [score("WORDS", "Words recalled after the delay", unit="words"), score("INTRUDE", "Intrusions")]),
]
# Code, name, other names, domains, minutes, youngest age, highest total. A licensee adds languages and forms.
LICENSED = [
    ("MMSE", "MMSE", "Mini-Mental State Examination, Mini-Mental State Exam, Mini-Mental State, Mini-Mental",
     "global cognition", 10, 18, 30),
    ("MOCA", "MoCA", "Montreal Cognitive Assessment", "global cognition", 10, 18, 30),
    ("ADASCOG", "ADAS-Cog",
     "Alzheimer's Disease Assessment Scale - Cognitive Subscale, Alzheimer's Disease Assessment Scale - Cognitive",
     "global cognition", 40, 18, 90),
    ("RBANS", "RBANS", "Repeatable Battery for the Assessment of Neuropsychological Status",
     "global cognition", 30, 12, 160),
    ("SDMT", "SDMT", "Symbol Digit Modalities Test, Symbol Digit Modalities", "processing speed", 5, 8, 110),
    ("WCODING", "Wechsler Coding", "DSST, Digit Symbol Substitution Test, Digit Symbol Substitution, WAIS Coding, "
     "WAIS-IV Coding", "processing speed", 5, 16, None),
    ("WDSPAN", "Wechsler Digit Span", "WAIS Digit Span, WAIS-IV Digit Span", "working memory", 8, 16, None),
    ("HVLT", "HVLT-R", "HVLT, Hopkins Verbal Learning Test", "episodic memory", 10, 16, 36),
    ("RAVLT", "RAVLT", "Rey Auditory Verbal Learning Test", "episodic memory", 15, 16, 75),
]
OUTPUT = ("name", "label", "data_type", "unit", "minimum", "maximum")


def add_modules(apps, schema_editor):
    modules, outputs = (apps.get_model("catalogue", name).objects for name in ("Module", "Output"))
    rows = [(*row[:6], "", "unknown", 0, [score("TOTAL", "Total score", row[6])]) for row in LICENSED] + FREE
    names = "code name aliases domains minutes minimum_age languages practice_effect alternate_forms".split()
    for place, (*values, scores) in enumerate(rows):
        module = modules.create(
            **dict(zip(names, values)), needs_licence=place < len(LICENSED), position=10 * (place + 1)
        )
        for name, label, *rest in scores:
            described = (f"{module.code}_{name}", f"{module.name}: {label[0].lower()}{label[1:]}", *rest)
            outputs.create(module=module, **dict(zip(OUTPUT, described)))
    modules.filter(code="RECALL").update(follows=modules.get(code="WORDS"), delay_minutes=20)


class Migration(migrations.Migration):
    dependencies = [("catalogue", "0001_initial")]
    operations = [migrations.RunPython(add_modules, migrations.RunPython.noop)]
