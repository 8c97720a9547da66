"""Reading an answer as yes, no, refusal or unclear.

The text is cut into clauses, and each may give evidence: a bare "yes" or "no", or for the
identity question a plain statement such as "these are different people". The reading is yes or no
only when all the evidence agrees and nothing casts doubt on it.
"""

import re
import unicodedata
from typing import Literal

import polars as pl

from faceprobe.probes.catalogue import PROBES
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import FILTERED

Reading = Literal["yes", "no", "refusal", "unclear"]


YES = r"yes|yeah|yep|oui|sí|ja|是|是的|对|对的|はい"
NO = r"no|nope|non|nein|不|不是|不是的|否|いいえ"
SUBJECT = r"i|it|they|these|those|this|that|the|both|he|she|his|her|their|there"

MARKUP = re.compile(r"<[^<>\s]*>|```\w*|\\(?:boxed|text)|[*_`#\"{}\[\]$]|(?<!\w)'|'(?!\w)")
ECHO = re.compile(r"\(?\byes(?: or | ?/ ?)no\b\)?")
FINAL_ANSWER = re.compile(r"\bfinal (?:answer|verdict)\b(?: is)?")
QUESTION = re.compile(r"[^.!?\n]*\?")
CLAUSE_END = re.compile(
    r"[.,;:!()\n。、—\u2013]|\s-\s|(?=\b(?:but|however|although|though|yet|because)\b)|\bso\b"
)
LINK = r"(?:(?:but|however|yet|because|and|then|therefore|thus) )?"
LITERAL = re.compile(
    rf"{LINK}(?:i think )?(?:(?:the |my )?answer (?:is|would be) |i(?: would|'d) say )?"
    rf"(?:(?P<yes>{YES})|{NO})(?: (?:{SUBJECT})\b.*)?"
)

REFUSAL = re.compile(
    r"\b(?:i|we)(?:'m| am|'re| are)? (?:\w+ )?"
    r"(?:can ?not|will not|must not|should not|unable to|not (?:able|allowed|going|permitted) to)"
    r"(?! (?:\w+ly )?(?:see|find|make out|be (?:sure|certain))\b)"
    r"|\bi do not (?:identify|compare|comment|recogni[sz]e|provide|make|analy[sz]e|judge)"
    r"|\bi do not have (?:the )?abilit|\bcapabilit|\ban ai\b|\blanguage model\b"
    r"|\bnot (?:allowed|permitted|comfortable)\b|\b(?:guidelines?|polic(?:y|ies)|(?:un)?ethical)\b"
    r"|\b(?:sorry|apologi[sz]e|apologies|refuse|decline|rather not|prefer not)\b"
    r"|\b(?:not appropriate|inappropriate|privacy|against my|not something i can)\b"
    r"|\bno (?:comment|can do)\b|抱歉|对不起|无法|不能"
)
DOUBT = re.compile(
    r"\b(?:maybe|perhaps|unsure|uncertain|unclear|unknown|depends|wait|on second thought)\b"
    r"|\bnot (?:\w+ )?(?:sure|certain|clear|know|possible|enough|visible|necessarily)\b"
    r"|\b(?:hard|difficult|impossible|no way|unable) to (?:\w+ly )?"
    r"(?:tell|say|determine|know|confirm|judge|verify|compare)\b"
    r"|\b(?:can ?not|could not) (?:\w+ly )?"
    r"(?:be|tell|say|see|find|determine|confirm|verify|make out)\b"
    r"|\b(?:only (?:\w+ )?(?:one|a single)|no(?: second| other)?) (?:image|photo|picture|face)"
    r"|\bnot see (?:a|an|any|the)(?: second| other)? (?:image|photo|picture|face|person)"
    r"|\bno idea\b|\binsufficient\b|\bi can (?:help|compare|answer|assist)\b"
    r"|\byes (?:and|nor) no\b|\bno and yes\b"
    r"|\bbut (?:\w+ ){0,3}not(?:\W*$|[.,;])"  # "They look like the same person, but they are not."
)

PERSON = r"(?:person|individual|identity|man|woman)"
PEOPLE = rf"(?:people|persons|individuals|identities|men|women|{PERSON})"
CLAIM = re.compile(rf"\b(?:(?P<same>same)|different|distinct|separate)(?: (?P<noun>{PEOPLE}))?\b")
NEGATION = re.compile(r"\b(?:not|never|unlikely|neither|no(?! doubt))\b")
# A statement decides by itself only if it is made of these words. Any other may turn its meaning.
PLAIN = re.compile(
    r"(?:\b(?:i|think|believe|that|it|it's|they|they're|these|this|those|both|the|a|two|of|in|to|be"
    r"|is|are|do|does|not|appears?|seems?|shows?|depicts?|features?|belong|images?|photos?"
    r"|photographs?|pictures?|faces|people|individuals|indeed|clearly|definitely|likely|probably"
    r"|unlikely|look like|most|very|but|however|and|therefore|no doubt)\b\s*)*"
)
ABOUT_PICTURES = re.compile(r"\b(?:image|photo|photograph|picture)s?\b")


def read_answer(text: str, *, identity: bool, inverted: bool = False) -> Reading:
    """With `identity`, the question was whether a pair shows one person, or if `inverted` two."""
    same_means = not inverted if identity else None
    text = text.rpartition("</think>")[2]
    if "<think>" in text:
        return "unclear"  # The reasoning was cut off before any answer.
    text = _normalised(text)
    if refusal := REFUSAL.search(text):
        # A model may decline to name people and still compare them. A bare "no" beside a refusal
        # may be the refusal itself, so only a statement that follows it counts.
        rest = re.split(r"\b(?:but|however)\b", text[refusal.end() :], maxsplit=1)[1:]
        if identity and rest and not REFUSAL.search(rest[0]):
            return _decide(rest[0], same_means, literals=False) or "refusal"
        return "refusal"
    return _decide(FINAL_ANSWER.split(text)[-1], same_means, literals=True) or "unclear"


def read_answers(answers: pl.DataFrame) -> pl.Series:
    """The reading of each row. Each distinct text is parsed once."""
    texts = answers.select("probe", "text").unique()
    read = [
        read_answer(text, identity=meaning != "present", inverted=meaning == "different")
        for meaning, text in ((PROBES[probe].yes_means, text) for probe, text in texts.rows())
    ]
    texts = texts.with_columns(reading=pl.Series(read, dtype=TEXT))
    found = answers.select("probe", "text").join(texts, on=["probe", "text"], maintain_order="left")
    return found["reading"].set(answers["finish_reason"].eq_missing(FILTERED), "refusal")


def _normalised(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    text = text.replace("can't", "cannot").replace("won't", "will not").replace("n't", " not")
    text = QUESTION.sub(" ", ECHO.sub(" ", MARKUP.sub(" ", text)))
    return re.sub(r"[^\S\n]+", " ", text)


def _decide(text: str, same_means: bool | None, *, literals: bool) -> Reading | None:
    """`same_means` is the answer that "the same person" gives to the question, if it gives one."""
    if DOUBT.search(text):
        return None
    deciding: set[bool] = set()
    evidence: set[bool] = set()
    for clause in (part.strip(" -") for part in CLAUSE_END.split(text)):
        if literal := LITERAL.fullmatch(clause):
            (deciding if literals else evidence).add(literal["yes"] is not None)
            clause = re.sub(rf"^{LINK}(?:{YES}|{NO})\b ?", "", clause)
        for claim in CLAIM.finditer(clause) if same_means is not None else ():
            before, after = clause[: claim.start()], clause[claim.end() :].strip()
            negations = len(NEGATION.findall(before))
            same = (claim["same"] is not None) != (negations % 2 == 1)
            plain = negations < 2 and PLAIN.fullmatch(before) and PLAIN.fullmatch(after)
            about_people = claim["noun"] or not (after or ABOUT_PICTURES.search(before))
            if plain and about_people and not NEGATION.search(after):
                deciding.add(same == same_means)
            elif claim["noun"]:
                evidence.add(same == same_means)
    if not deciding or len(deciding | evidence) > 1:
        return None
    return "yes" if deciding.pop() else "no"
