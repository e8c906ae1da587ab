"""Intents for cohorts and concept sets."""

import re

from ai_assistant.plans.parser.builder import COHORT_PRONOUN, MAX_CHOICES, PlanBuilder, strip_quotes
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.intents import MAKE, NAMED, SHOW, intents
from ai_assistant.plans.parser.patterns import PEOPLE
from ai_assistant.plans.parser.population import ParsedPopulation
from ai_assistant.plans.parser.question_frames import Question
from ai_assistant.plans.parser.questions import ask_question
from ai_assistant.plans.parser.terms import ResolvedTerm
from metricis.cohorts.schemas import DOMAINS
from metricis.cohorts.vocabulary import normalize_search_text
from metricis.text.rules import NoMatchError

COHORT = r"(?:me |us )?(?:an? |another )?(?:new )?(?:cohort(?: definition)?|group|population)"
OF = r"(?: of| for| containing| including|:|(?= with| who| on))"
NAME = r'(?P<name>"[^"]+"|.+?)'
SET = r"(?:concept ?set|code ?list)"
FILE = r"(?: (?:to|as|in|into) (?:an? )?(?:csv|spreadsheet|file)(?: file| format)?)?"
THE_REST = re.compile(
    rf"(?:{PEOPLE}) (?:without(?: it)?|who (?:do|did|are|were) not)|the rest|everyone else", re.I
)
SOMEONE = re.compile(rf"(\S+ )?({PEOPLE}|(wo)?men|(fe)?males|sites?|completers|rest)\b", re.I)
MEANINGFUL = re.compile(
    r",| (and|but|or|who|that|with(out)?|on|not|no|tak\w+|exclud\w+|except|at|from|over|under|aged|for|of) ",
    re.I,
)


def _parse_new_name(text: str) -> str:
    """Without quotation marks, a name could swallow the criteria or the order that follows it."""
    if strip_quotes(text) == text and MEANINGFUL.search(text):
        question = f"Is all of “{text}” the name? If not, put the name in quotation marks."
        raise AmbiguousInputError(question, text, {"Yes, all of it": f'"{text}"'})
    return strip_quotes(text)


@intents.register(
    rf"{MAKE} (?:an? )?(?:new )?{SET} {NAMED} {NAME} (?:of|for|with|containing) (?P<what>.+)",
    rf"{MAKE} (?:an? )?(?:new )?{SET} (?:of|for|with|containing) (?P<what>.+?)(?:,? {NAMED} {NAME})?",
)
def create_concept_set(draft: PlanBuilder, what: str, name: str = "") -> None:
    meanings = _parse_term_list(draft, what)
    name = _parse_new_name(name) or ", ".join(meaning.name for meaning in meanings)[:180]
    concepts = tuple(concept for meaning in meanings for concept in meaning.concepts)
    draft.terms.sets[normalize_search_text(name)] = draft.create_concept_set(
        ResolvedTerm(meanings[0].domain, name, concepts)
    )


def _parse_term_list(draft: PlanBuilder, text: str, domain: str = "") -> list[ResolvedTerm]:
    """A plain list of terms, all of one domain."""
    text = re.sub(r"(?i),? (with|including|and) (all )?(its |their )?descendants$", "", text)
    words = [word for word in draft.tokenizer.tokenize(text)[1] if word.part != "quantity"]
    domain = next((word.domain for word in words if word.domain in DOMAINS), domain)
    if not re.fullmatch(r"term(( join)+ term)*", " ".join(word.part for word in words)) or any(
        word.limits for word in words
    ):
        raise AmbiguousInputError(
            f"A concept set is a list of conditions, medications or events, and “{text}” is not one."
        )
    meanings = [
        draft.terms.resolve(
            word.value, word.domain if word.domain in DOMAINS else domain, or_set=False, level=word.level
        )
        for word in words
        if word.part == "term"
    ]
    if len({meaning.domain for meaning in meanings}) > 1:
        raise AmbiguousInputError(
            "A concept set holds terms of one kind: conditions, medications or adverse events."
        )
    return meanings


@intents.register(
    rf"(?P<verb>add|remove|drop) (?P<what>.+?) (?:to|from) (?:the )?{SET} {NAME}",
    rf"(?P<verb>add|remove|drop) (?P<what>.+?) (?:to|from) (?:the )?{NAME} {SET}",
    rf"(?P<verb>rename) (?:the )?{SET} {NAME} (?:to|as) (?P<what>.+)",
)
def update_concept_set(draft: PlanBuilder, verb: str, what: str, name: str) -> None:
    if (found := draft.terms.sets.get(normalize_search_text(name))) is None:
        choices = {one.name: f'"{one.name}"' for one in list(draft.terms.sets.values())[:MAX_CHOICES]}
        raise AmbiguousInputError(f"There is no concept set named “{strip_quotes(name)}”.", name, choices)
    if verb.lower() == "rename":
        draft.add_step("modify_concept_set", concept_set_id=found.set_id, name=_parse_new_name(what))
        return
    concepts = [
        concept for meaning in _parse_term_list(draft, what, found.domain) for concept in meaning.concepts
    ]
    if verb.lower() == "add":
        draft.add_step(
            "modify_concept_set", concept_set_id=found.set_id, add=[c.model_dump() for c in concepts]
        )
    else:
        draft.add_step("modify_concept_set", concept_set_id=found.set_id, remove=[c.term for c in concepts])


@intents.register(
    rf"(?:{MAKE}|{SHOW}) {COHORT},? {NAMED} {NAME},?{OF} (?P<who>.+)",
    rf"{MAKE} (?:me |us )?an? (?:new )?list{OF} (?P<who>.+?)(?:,? {NAMED} {NAME})?",
    rf"(?:(?:{MAKE}|{SHOW}) )?{COHORT}{OF} (?P<who>.+?)(?:,? {NAMED} {NAME})?",
)
def build_cohort(draft: PlanBuilder, who: str, name: str = "") -> None:
    draft.ensure_generated(draft.define_cohort(who, _parse_new_name(name)))


@intents.register(rf"{MAKE} {COHORT}")
def require_cohort_description(draft: PlanBuilder) -> None:
    raise AmbiguousInputError(
        "Who should be in it? Say, for example, “Build a cohort of women over 70 who completed”."
    )


@intents.register(r"(?:re-?)?(?:generate|run|refresh|recount)(?: (?P<which>.+?))??(?: again)?", fallback=True)
def generate_cohort(draft: PlanBuilder, which: str = "") -> None:
    if not draft.is_cohort_reference(which):
        raise NoMatchError
    subject = draft.resolve_or_define_cohort(which)
    draft.ensure_generated(subject, again=True)


@intents.register(
    rf"(?:export|download)(?: (?P<which>.+?))??{FILE}",
    rf"{SHOW} (?:an?|the) (?:csv|export|spreadsheet)(?: file)?(?: of (?P<which>.+))?",
    fallback=True,
)
def export_cohort(draft: PlanBuilder, which: str = "") -> None:
    if other := re.search(
        r"(?i) (?:to|as|in) (?:an? )?(excel|xlsx|sas|xpt|json|pdf|xml)(?: file)?$", f" {which}"
    ):
        raise AmbiguousInputError(
            "A cohort is exported as CSV, which Excel opens.", other[1], {"Export as CSV": "CSV"}
        )
    both = re.fullmatch(r"(?i)both( cohorts| of them)?|them", which) and len(draft.mentioned) > 1
    for subject in draft.mentioned if both else [draft.resolve_or_define_cohort(which)]:
        draft.add_step("export_results", cohort_id=draft.ensure_generated(subject))


@intents.register(
    r"(?:characteri[sz]e|describe|summari[sz]e|profile)(?: (?P<which>.+))?",
    rf"(?:{SHOW}|what are) (?:the |its |their )?(?:baseline )?(?:characteristics|demographics)"
    r"(?: (?:of|for) (?P<which>.+))?",
)
def describe_cohort(draft: PlanBuilder, which: str = "") -> None:
    draft.add_step(
        "characterise_cohort", cohort_id=draft.ensure_generated(draft.resolve_or_define_cohort(which))
    )


@intents.register(
    rf"(?:{SHOW} )?how many(?: there are| are there)?|count",
    rf"(?:{SHOW} )?how many(?: (?:{PEOPLE}))? (?:are|is)(?: there)? in (?P<which>.+)",
    rf"(?:{SHOW}|what is) (?:the|its|their|a) (?:count|size|attrition|number)(?: (?:of|for) (?P<which>.+))?",
    rf"(?:(?:number|count|size) of|count|{SHOW}) (?P<which>.+)",
    fallback=True,
)
def count_cohort(draft: PlanBuilder, which: str = "") -> None:
    """Counts a saved cohort. Any other count is a question."""
    found = draft.find_cohort(which)
    is_named = re.fullmatch(r'(?i)"[^"]*"|(the )?cohort .*|.* cohort', which)
    if not (found.id if found else is_named):
        raise NoMatchError
    subject = draft.resolve_or_define_cohort(which)
    if draft.ensure_generated(subject) in draft.stored:
        draft.add_step("count_cohort", cohort_id=subject.id)


@intents.register(
    r"(?:compare|contrast)(?: (?P<pair>.+))?",
    r"(?:how do(?:es)? )?(?P<pair>.+ (?:vs\.?|versus|differ from|compare (?:to|with)) .+)",
    fallback=True,
)
def compare_cohorts(draft: PlanBuilder, pair: str = "them") -> None:
    if re.match(r"(?i)how many|number of", pair):
        raise NoMatchError
    if re.fullmatch(r"(?i)them|both|(the|these|those)( two)?( cohorts)?", pair):
        if len(draft.mentioned) != 2:
            raise AmbiguousInputError("Which two cohorts should I compare? Say: compare “A” with “B”.")
        first, second = draft.mentioned
    else:
        left, right = _split_comparison(draft, pair)
        # "It" is the cohort that was last spoken of before this clause, whichever side it is on.
        pointed = draft.find_cohort(right)
        first = draft.resolve_or_define_cohort(left, follows=False)
        if THE_REST.fullmatch(right):
            second = draft.define_cohort(
                "", f"Everyone but: {first.name}"[:180], _build_complement(draft, left, right)
            )
        else:
            second = pointed or draft.resolve_or_define_cohort(right, follows=False)
    draft.add_step(
        "compare_cohorts",
        cohort_id=draft.ensure_generated(first),
        other_cohort_id=draft.ensure_generated(second),
    )


def _build_complement(draft: PlanBuilder, left: str, right: str) -> ParsedPopulation:
    found = draft.parse_population(left) if SOMEONE.match(left) else ParsedPopulation()
    if len(found.inclusion) != 1 or found.exclusion:
        raise AmbiguousInputError(f"Please spell out who “{right}” are.")
    return ParsedPopulation(exclusion=found.inclusion)


def _has_ambiguous_shared_qualifier(draft: PlanBuilder, left: str, right: str) -> bool:
    """In "men and women with diabetes" or "women at site 1 versus site 2", part may be meant of both."""
    if THE_REST.fullmatch(right) or (draft.find_cohort(left) and draft.find_cohort(right)):
        return False
    if any(COHORT_PRONOUN.fullmatch(side) or side.startswith('"') for side in (left, right)):
        return False
    try:
        first, second = draft.parse_population(left), draft.parse_population(right)
    except AmbiguousInputError:
        return False  # One is a cohort's name, or is asked about when it is read.
    shorter = left if first.size < second.size else right
    is_whole = re.match(rf"(?i)all |(?!those)({PEOPLE})\b", shorter)
    return first.size != second.size and not is_whole


def _split_comparison(draft: PlanBuilder, pair: str) -> tuple[str, str]:
    def is_side(text: str) -> bool:
        return bool(draft.is_cohort_reference(text) or text.startswith('"') or SOMEONE.match(text))

    for words in (r"versus|vs\.?|against|differ from|compare (?:to|with)", "to|with|and"):
        cuts = [(pair[: m.start()], pair[m.end() :]) for m in re.finditer(rf"(?i) (?:{words}) ", pair)]
        cuts = [cut for cut in cuts if cut[0].count('"') % 2 == 0]
        named = [cut for cut in cuts if all(map(draft.find_cohort, cut))]
        cuts = named or (cuts if len(cuts) == 1 else [cut for cut in cuts if all(map(is_side, cut))])
        if len(cuts) == 1:
            if _has_ambiguous_shared_qualifier(draft, *cuts[0]):
                break
            return cuts[0]
    raise AmbiguousInputError(
        "Which two groups should I compare? Describe each in full, with “versus” between them, or build each "
        "as a cohort first."
    )


@intents.register(
    rf"(?:clone|copy|duplicate|make a copy of) (?P<which>\"[^\"]+\"|.+?)(?:,? (?:as|{NAMED}) {NAME})?"
)
def clone_cohort(draft: PlanBuilder, which: str, name: str = "") -> None:
    original, name = draft.resolve_existing_cohort(which), _parse_new_name(name)
    draft.add_step("clone_cohort", cohort_id=original.id, name=name or None)
    draft.register_new_cohort(name or f"{original.name} copy", original.criteria)


@intents.register(
    rf"rename (?P<which>\"[^\"]+\"|.+?) (?:to|as) {NAME}", rf"(?:call|name) (?P<which>it) {NAME}"
)
def rename_cohort(draft: PlanBuilder, which: str, name: str) -> None:
    if not draft.is_cohort_reference(which):
        raise NoMatchError
    subject = draft.resolve_existing_cohort(which)
    subject.name = _parse_new_name(name)
    if subject.made_by:
        subject.made_by.parameters["name"] = subject.name
    else:
        draft.add_step("modify_cohort_definition", cohort_id=subject.id, name=subject.name)


@intents.register(
    rf"save(?: (?:it|that|this|them|these|those))?(?: as an? (?:new )?cohort)?(?:,? (?:as|{NAMED}) {NAME})?"
)
def save_answer(draft: PlanBuilder, name: str = "") -> None:
    subject = draft.resolve_existing_cohort("it")
    if name:
        rename_cohort(draft, "it", name)
    draft.ensure_generated(subject)


@intents.register(r"(?:delete|remove|drop|discard|get rid of) (?P<which>.+)")
def delete_cohort(draft: PlanBuilder, which: str) -> None:
    if not draft.is_cohort_reference(which) or (" from " in which and not draft.find_cohort(which)):
        raise NoMatchError
    if (found := draft.find_cohort(which)) and not found.id:
        raise AmbiguousInputError("An answer leaves no cohort behind, so there is nothing to delete.")
    subject = draft.resolve_existing_cohort(which)
    draft.add_step("delete_cohort_definition", cohort_id=subject.id)
    draft.cohorts.remove(subject)
    draft.last_cohort = None


@intents.register(
    r"(?P<leave>exclude|leave out|remove|drop) (?P<who>.+) (?:from|of) (?P<which>.+)",
    r"(?P<leave>take|leave) (?P<who>.+) out of (?P<which>.+)",
    r"(?:restrict|limit|narrow|filter) (?P<which>\"[^\"]+\"|.+?)(?: down)? to (?:only )?(?P<who>.+)",
    r"(?:change|modify|update|edit) (?P<which>.+?) to (?:(?P<leave>exclude|leave out)|(?:include|keep) only|"
    r"only include|require) (?P<who>.+)",
    rf"(?P<leave>exclude|leave out|(?:remove|drop)(?= (?:{PEOPLE}|(?:wo)?men)\b)) (?P<who>.+)",
    r"(?:(?:keep|include) only|only (?:keep|include)|(?:restrict|limit) to) (?P<who>.+)",
)
def restrict_cohort(draft: PlanBuilder, who: str, which: str = "", leave: str = "") -> None:
    if not (draft.is_cohort_reference(which) if which else draft.last_cohort):
        raise NoMatchError
    if (found_cohort := draft.find_cohort(which)) and not found_cohort.id:
        ask_question(
            draft,
            Question(
                segments=[f"everyone except {who}" if leave else who], is_follow_up=True, is_refinement=True
            ),
        )
        return
    subject = draft.resolve_existing_cohort(which)
    found = draft.parse_population(f"everyone except {who}" if leave else who)
    inclusion, exclusion = draft.build_criteria(found.inclusion), draft.build_criteria(found.exclusion)
    subject.id = draft.add_step(
        "modify_cohort_definition", cohort_id=subject.id, add_inclusion=inclusion, add_exclusion=exclusion
    )
    subject.is_generated, subject.criteria = False, None
    draft.ensure_generated(subject)
