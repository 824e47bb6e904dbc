"""What search knows about English. Other languages are matched by their words alone."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words(
    """a about above after again all also am an and any are as at be because been before being below between both
    but by can could did do does doing during each few for from further had has have having he her here hers herself
    him himself his how i if in into is it its itself just me might more most must my myself no nor not of off on
    once only or other our ours ourselves out over own same shall she should so some such than that the their theirs
    them themselves then there these they this those through to too under until up us very was we were what whatever
    when whenever where whether which whichever while who whom whose why will with would you your yours yourself"""
)
ASKING_WORDS = _words(
    """ask asked chat conversation discuss discussed earlier know many mention mentioned much please previous recall
    recommend recommendation recommendations recommended remember remind said say suggest suggested suggestion
    suggestions talk talked tell think thinking tips told wondering"""
)
"""Words that frame a question, such as "remember", and say nothing of its subject."""

_IRREGULAR = """begin/began break/broke/broken bring/brought build/built buy/bought catch/caught child/children
    choose/chose/chosen drive/drove eat/ate feel/felt find/found fly/flew get/got give/gave/given go/went/gone
    grow/grew hear/heard hold/held index/indices keep/kept lead/led leave/left lose/lost make/made meet/met
    pay/paid person/people run/ran see/saw/seen sell/sold send/sent speak/spoke spend/spent take/took/taken
    teach/taught throw/threw/thrown wear/wore win/won write/wrote/written"""
FORMS = {form: group.split("/") for group in _IRREGULAR.split() for form in group.split("/")}
"""Irregular forms that the stemmer cannot connect, such as "choose" and "chose"."""

CONTRACTION = re.compile(r"(?<=\w)['’](?:s|d|m|ll|re|ve)\b|(?<=\w{2})n['’]t\b", re.IGNORECASE)

_QUESTION = re.compile(r"\?|^\W*(?:what|when|where|which|who|why|how|did|do|can|could|remind|tell)\b", re.IGNORECASE)
_ASSISTANT_SAID = re.compile(r"\b(?:did you|you (?:\w+ed|said|told|gave|wrote|made|came up))\b", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y)\b")


def is_question(text: str) -> bool:
    return _QUESTION.search(text) is not None


def speaker_asked_about(question: str) -> str | None:
    if _ASSISTANT_SAID.search(question):
        return "assistant"
    return "user" if _FIRST_PERSON.search(question) else None
