"""Designs and files for the exchange tests."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from hypothesis import strategies as st
from lxml import etree

from metricis.design.artifacts.forms import Code, FormDef, FormField
from metricis.design.artifacts.schedule import Arm, FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.exchange import formats
from metricis.exchange.types import ExportMetadata, ExportSignature
from tests.shared import STANDARDS

DRAFT = ExportMetadata("Study one", 2, "draft", "ab" * 32, datetime(2027, 1, 2, 9, 30, tzinfo=UTC))
SIGNED = replace(DRAFT, status="published", signatures=(ExportSignature("pi", DRAFT.time, "I approve it"),))
LOSSLESS = ["odm", "odm2", "usdm"]
READABLE = [*LOSSLESS, "redcap", "redcap-csv", "redcap-dictionary"]

SPECIAL_CHARACTER_NAMES = ['Temp <38 °C & "well"', "体温 Температура", "=SUM(A1:A9)"]
SPECIAL_CHARACTER_DESIGN = Design(
    [
        *(
            FormDef(
                form_oid=f"F.N{n}",
                name=name,
                fields=[
                    FormField(
                        name=f"x{n}",
                        label=name,
                        data_type="choice",
                        choices=[Code(code="0"), Code(code="1", label=name)],
                    )
                ],
            )
            for n, name in enumerate(SPECIAL_CHARACTER_NAMES)
        ),
        *(
            StudyEventDef(event_oid=f"SE.N{n}", name=name, target_day=n, forms=[FormRef(form_oid=f"F.N{n}")])
            for n, name in enumerate(SPECIAL_CHARACTER_NAMES)
        ),
    ]
)


# The protocol of tests/ai_assistant/llm/protocols.py as somebody built it, with mistakes.
_FORMS = [
    FormDef(form_oid=f"F.B{n}", name=name, fields=[FormField(name=f"b{n}", label="Result")])
    for n, name in enumerate(["Vitals", "AE", "Hematology", "Con meds", "Weight"])
]
BUILD = Design(
    [
        *_FORMS,
        *(
            StudyEventDef(
                event_oid=f"SE.D{day}",
                name=name,
                target_day=day,
                is_day_zero=day == 0,
                window_before=3,
                window_after=3,
                forms=[FormRef(form_oid=form.oid) for form in _FORMS],
            )
            for name, day in [("Day 1", 0), ("Week 4", 30), ("Week 8", 56), ("Week 26", 182)]
        ),
    ]
)


def export_design(design, name, stamp=DRAFT):
    return formats.DesignExport(design, name, stamp)


def export_and_read(design, name):
    return formats.read_design(export_design(design, name).content)


@cache
def read_example(*paths):
    return formats.read_design(*((STANDARDS / path).read_bytes() for path in paths))


@cache
def _load_xsd(name):
    path = {"odm": "odm-1.3.2/ODM1-3-2.xsd", "odm2": "odm-2.0/ODM.xsd"}[name]
    return etree.XMLSchema(file=str(STANDARDS / "odm" / "schema" / path))


@cache
def _load_usdm_schema():
    from jsonschema import Draft202012Validator

    components = json.loads((STANDARDS / "usdm" / "USDM_API.json").read_text())["components"]
    return Draft202012Validator({"$ref": "#/components/schemas/Wrapper-Input", "components": components})


def iter_json_objects(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from iter_json_objects(inner)


def assert_schema_valid(content, name):
    """Asserts that `content` is valid against the format's schema and has no dangling reference."""
    if name == "usdm":
        data = json.loads(content)
        _load_usdm_schema().validate(data)
        ids = [each["id"] for each in iter_json_objects(data) if "id" in each]
        pairs = [pair for each in iter_json_objects(data) for pair in each.items()]
        used = [v for k, v in pairs if k.endswith("Id")] + [
            i for k, v in pairs if k.endswith("Ids") for i in v
        ]
    else:
        root = etree.fromstring(content)
        if name != "redcap":
            _load_xsd(name).assertValid(root)
        ids = root.xpath("//@OID")
        used = root.xpath("/*//@*[contains(name(), 'OID') and name() != 'OID' and name() != 'FileOID']")
    assert len(set(ids)) == len(ids)
    assert set(used) <= set(ids)


def assert_odmlib_loads(content, name):
    from odmlib.odm_loader import XMLODMLoader

    loader = XMLODMLoader(model_package={"odm": "odm_1_3_2", "odm2": "odm_2_0"}[name])
    loader.create_document_from_string(content.decode())
    assert loader.load_odm().Study


TEXT = st.text(max_size=12) | st.sampled_from(
    [*SPECIAL_CHARACTER_NAMES, "null", " a\n\nb ", "<p>", "12", "a | b, c"]
)
NAME = TEXT.filter(lambda text: any(c.isalnum() for c in text))
DAYS = st.none() | st.integers(0, 30)
VARIABLE = st.sampled_from(["A", "a", "SEX", "record_id", "two words", "体温", "x__y"])
CODES = st.lists(
    st.builds(Code, code=st.sampled_from(["0", "1", "-1", "A b", "01"]), label=TEXT),
    max_size=3,
    unique_by=lambda code: code.code,
)


def _build_model_strategy(model, **given):
    """Generates every str and bool field of `model`, so that fields added later are covered too."""
    plain = {str: TEXT | st.just(""), bool: st.booleans()}
    free = {n: plain[i.annotation] for n, i in model.model_fields.items() if i.annotation in plain}
    return st.builds(model, **free | given)


FIELDS = _build_model_strategy(
    FormField,
    name=VARIABLE,
    data_type=st.from_type(FormField.model_fields["data_type"].annotation),
    choices=CODES,
    minimum=st.none() | st.floats(-5, 0),
    maximum=st.none() | st.floats(0, 1e22),
    length=DAYS,
)


@st.composite
def designs(draw):
    """Any design without errors. Some of its OIDs are shared between types."""
    arms = [
        draw(_build_model_strategy(Arm, arm_oid=st.just(f"ARM.{n}"), name=NAME))
        for n in range(draw(st.integers(0, 2)))
    ]
    fields = st.lists(FIELDS, max_size=3, unique_by=lambda field: field.name)
    notes = st.lists(TEXT, max_size=2)
    forms = [
        draw(_build_model_strategy(FormDef, form_oid=st.just(oid), name=NAME, fields=fields, notes=notes))
        for oid in ["F.A", "X1"][: draw(st.integers(1, 2))]
    ]
    refs = _build_model_strategy(FormRef, form_oid=st.sampled_from([form.oid for form in forms]))
    visits = []
    for oid in ["SE.A", "X1", "SE.C"][: draw(st.integers(0, 3))]:
        day = draw(st.none() | st.integers(-30, 30))
        visit = _build_model_strategy(
            StudyEventDef,
            event_oid=st.just(oid),
            name=NAME,
            type=st.sampled_from(["scheduled", "unscheduled", "common"]),
            target_day=st.just(day),
            is_day_zero=st.just(day == 0),
            window_before=DAYS,
            window_after=DAYS,
            anchor_event_oid=st.sampled_from([None, *(v.oid for v in visits)]),
            anchor_offset_days=DAYS,
            order=st.integers(0, 3),
            arms=st.lists(st.sampled_from([a.oid for a in arms]), unique=True) if arms else st.just([]),
            forms=st.lists(refs, unique_by=lambda ref: ref.form_oid),
            notes=notes,
        )
        visits.append(draw(visit))
    return Design([*arms, *forms, *visits])
