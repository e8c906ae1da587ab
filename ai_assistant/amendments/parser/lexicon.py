"""The closed vocabulary of amendment text: verbs, function words and words that change no meaning."""

# "do" verbs say that something takes place. They give way to any other verb in their clause.
VERBS = {
    "add": "add insert introduce create incorporate append link attach reinstate implement institute",
    "remove": "remove delete drop cancel eliminate omit unlink detach skip cut scrap withdraw strike retire "
    "waive abolish rescind",
    "stop": "stop discontinue cease halt",
    "move": "move shift reschedule push bring pull transfer relocate",
    "delay": "delay postpone defer",
    "advance": "advance",
    "rename": "rename relabel retitle",
    "widen": "widen extend expand increase broaden relax loosen raise lengthen enlarge",
    "narrow": "narrow tighten reduce shorten decrease shrink restrict limit lower",
    "change": "change set update amend revise modify adjust reword edit alter rewrite redefine "
    "harmonize harmonise standardize standardise",
    "replace": "replace swap switch exchange substitute",
    "fix": "fix correct clarify",
    "make": "make mark become",
    "notify": "notify inform tell",
    "do": "include collect perform do measure obtain administer run conduct record repeat assess take use "
    "schedule capture complete draw occur happen attend undergo require need allow permit give hold assign "
    "check test evaluate report gain get acquire apply analyze analyse",
}
IRREGULAR_PARTICIPLES = {
    "cut": "cut", "withdraw": "withdrawn", "strike": "struck", "bring": "brought", "set": "set",
    "rewrite": "rewritten", "make": "made", "tell": "told", "do": "done", "run": "run", "take": "taken",
    "draw": "drawn", "give": "given", "hold": "held",
}  # fmt: skip
# Verb forms that are not inflections of one word.
VERB_PHRASES = {
    "add": r"(?:addition|insertion|introduction|inclusion) of",
    "remove": r"(?:removal|deletion|elimination|omission) of|get rid of|taken? (?:out|off)|out of",
    "stop": r"discontinuation of",
    "widen": r"(?:extension|expansion|widening) of|increase (?:in|of)",
    "narrow": r"reduction (?:of|in)",
    "replace": r"replacement of",
    "do": r"takes? place|carried out|(?:asked|expected) to|(?:come back|return)(?: to the (?:clinic|site))?"
    r"(?: for)?|be seen",
}


def _inflect_verb(verb: str) -> dict[str, str]:
    """Maps each spelling of `verb` to its form: base, present, gerund or participle."""
    stems = [verb.removesuffix("e"), verb + verb[-1], verb[:-1] + "i"]
    forms = {f"{stem}ed": "participle" for stem in stems} | {f"{stem}ing": "gerund" for stem in stems}
    forms |= dict.fromkeys([f"{verb}s", f"{verb}es", f"{stems[2]}es"], "present") | {verb: "base"}
    return forms | ({IRREGULAR_PARTICIPLES[verb]: "participle"} if verb in IRREGULAR_PARTICIPLES else {})


VERB_FORMS = {
    spelling: (action, form)
    for action, verbs in VERBS.items()
    for verb in verbs.split()
    for spelling, form in _inflect_verb(verb).items()
}
CHANGE_VERB = rf"(?:{'|'.join(word for word, (action, _) in VERB_FORMS.items() if action != 'do')})\b"
CHANGE_PARTICIPLE = "(?:{})\\b".format(
    "|".join(word for word, (action, form) in VERB_FORMS.items() if action != "do" and form == "participle")
)
AUXILIARY = r"(?:is|are|was|were|has|have|be|been|being|will|shall|should|must)"
PEOPLE = r"(?:(?:participant|patient|subject)s?|everyone|everybody)"
NEGATED = r"\b(?:not|never|neither|nor|cannot|no(?! longer)|without|keep|leave|unchanged)\b|n't\b|\bdont\b"
# Words by which one part of a text may limit what another part says.
LIMITING = (
    r"\b(?:if|unless|only|except|excluding|when|whenever|once|until|provided|pending|subject to|but|or)\b"
)
HEDGE = (
    r"\b(?:might|maybe|perhaps|possibly|consider(?:ing)?|be(?:ing)? considered|tb[cd]|to be (?:agreed"
    r"|defined|confirmed"
    r"|decided|determined)"
    r"|under (?:discussion|review|consideration)|rejected|declined|whether)\b|\?"
)
BACK_REFERENCE = r"\b(?:it|its|this|that|these|those|them|there|both|above|same|otherwise|actually|instead)\b"
SCHEDULE = (
    r"(?:(?:study |visit )?schedule of (?:study )?(?:activities|assessments|events|procedures|visits)"
    r"|time and events? (?:schedule|table)|so[ae]|(?:study )?flow ?chart)(?: table)?"
)
DOCUMENT_PART = (
    r"(?:protocol )?(?:sections?|tables?|appendix|appendices|attachments?|figures?|pages?|§) ?"
    r"(?:[a-z]+\.)?(?:\d+(?:\.\d+)*[a-z]?|[a-z]\b)(?:(?:,| and|, and) \d+(?:\.\d+)+)*"
)
# These separate names and mean nothing by themselves.
FILLER = (
    rf"{AUXILIARY}|an?|the|now|please|kindly|then|finally|lastly|let's|we(?:'d like|'ll|'re)?|i|hereby"
    r"|(?:need|want|wish|plan|intend|like|going|is|are|has|have)s? to(?! (?:the|week|day|visit)\b)|would|want"
    r"|(?:sites|investigators)(?= (?:may|can|will|should|must|are|now?))|than (?:\w+ly )?(?:planned|scheduled"
    r"|before)"
    r"|any ?more|any longer|accordingly|therefore|thus|henceforth|going forward|from now on|both|each|its"
    r"|their|'s"
    r"|as (?:before|previously|now)|already|currently|newly|just|simply|instead|there(?= (?:will|is|are))"
    rf"|(?:(?:for|from|of|by|in) )?(?:(?:all|every|the) )?(?:(?:enrolled|existing|current|active) )?{PEOPLE}"
    r"(?! (?:number|randomi|diar|global|report|over|under\b|aged|older|younger|with|taking|receiving|in ))"
    r"|for all arms"
    r"|(?:(?:in|with|under|by|per) )?(?:this|the) amendment"
    rf"|(?:(?:in|see|per|of|to|from) )?{DOCUMENT_PART}"
    r"|(?:(?:of|from|around) )?(?:the|their|its) (?:scheduled|target|planned|nominal)(?: visit)? (?:date|day)"
)
# These may be part of a name, as in "liver function tests", and mean nothing when they stand alone.
GENERIC_NOUNS = frozenset(
    """assessment procedure test testing measurement evaluation collection sample sampling specimen draw
    requirement form crf ecrf page panel list analyte parameter set row recording administration activity
    questionnaire scale instrument level concentration value result item field question timing date day target
    study clinical scheduled planned required routine existing current standard allowable allowed permitted
    protocol length text entry x mark check monitoring tracing determination variable data time point
    acceptable permissible scheduling""".split()  # noqa: SIM905
)
