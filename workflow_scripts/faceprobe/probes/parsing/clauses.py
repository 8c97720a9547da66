"""An answer's clauses, without its reasoning and its markup.

What is taken out is replaced by as many characters, so that each clause keeps its place in the
text, and the odds can be taken at the token that decided.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from faceprobe.probes.parsing.vocabulary import LABEL_AS_A_SENTENCE, pattern

THINKING = r"(?:seed:)?(?:think|thinking|thought)"
THINKING_STARTS = pattern(
    rf"[<◁\[]{THINKING}[>▷\]]",
    r"<\|(?:begin_of_thought|start_thinking|channel\|>analysis|channel>thought)",
)
UP_TO_THINKINGS_END = pattern(
    rf"(?s:^.*(?:[<◁\[]/{THINKING}[>▷\]]|<\|end_(?:of_thought|thinking)\|>|<\|channel\|>final"
    r"|assistantfinal|<channel\|>))"
)
# Some harnesses save the prompt with the answer.
UP_TO_THE_MODELS_TURN = pattern(
    r"(?s:^\W*(?:<[^<>]+>\W*)*(?:system|user|human)\b.*(?:\bassistant\b|\nmodel|<start_of_turn>model)"
    r"(?:<[^<>]+>|:|(?=\n)))",
    r"(?s:^.*\[/INST\])",
)
SIDE_REASONING = pattern(r"(?s:<(reasoning|analysis|scratchpad|reflection)>.*?(?:</\1>|\Z))")
BOX = pattern(r"\\boxed ?\{", r"<\|begin_of_box\|>")
STYLE = pattern(r"</?(?:[bipsu]|em|strong|span|div|code|h\d)>", r"\\(?:text|math)\w*")
ELEMENT = pattern(r"<(\w+)>(?=[^<>]*</\1>)", r"<(answer)>")
OTHER_MARKUP = pattern(r"<[^<>\s]*>", r"<br />", r"```\w*", r"\\n")
ECHO = pattern(
    r"(?:(?:please )?(?:answer|reply|respond)(?: with| only)* )?\(?\byes(?: or | ?/ ?)no\b\)?"
    r"(?=[ *]*[:?]|\W+(?:yes|no|answer)\b)"
)

SUBJECT = r"(?:i|it|they|these|those|this|that|the|both|he|she|his|her|their|there|my)\b"
BOUNDARY = pattern(
    r"(?P<stop>(?<!\d)\.|\.(?!\d)|[!;\n。\uff01\uff1b।])",
    r"(?P<question>[?\uff1f؟])",
    r"(?P<key>[:\uff1a=|→]|->| [-\u2013] )",
    r"[,\uff0c、،()—\u2013]",
    r" (?=(?:but|however|although|though|yet|because|whereas|while)\b)",
    rf" (?=so (?:yes|no|{SUBJECT})|(?:and|as|since) (?:i|they)\b)",
    rf"(?:(?<=\byes)|(?<=\bno)) (?={SUBJECT})",
)
SYMBOLS = re.compile(
    r"[\s\"#$&*+\-/<>@\[\\\]^_`{}~¡¿«»\u2000-\u2bff\u3008-\u3011\ufe0f\ufeff\U0001f000-\U0001faff]+"
    r"|(?<!\w)'|'(?!\w)"
)
CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
CONTRACTIONS = {
    "can't": "cannot",
    "can not": "cannot",
    "won't": "will not",
    "n't": " not",
    "'m": " am",
    "'re": " are",
    "i'd": "i would",
    "i'll": "i will",
    "it's": "it is",
    "that's": "that is",
    "there's": "there is",
}
CONTRACTION = re.compile("|".join(CONTRACTIONS))


class Clause(NamedTuple):
    words: str  # The clause in lower case, with no punctuation or contraction.
    start: int
    end: int
    sentence: int  # The index of the clause's sentence.
    ending: str | None  # "key" before a colon or the like, "question", "stop", or None.
    written: str  # The clause as it was written, with spaces where its markup was.


def without_thinking(text: str) -> str:
    """Returns the text with any echoed prompt and any reasoning overwritten by spaces.

    The result is empty if the thinking was cut off before any answer.
    """
    text = _overwrite(UP_TO_THE_MODELS_TURN, "", text)
    text = _overwrite(UP_TO_THINKINGS_END, "", text)
    return "" if THINKING_STARTS.search(text) else _overwrite(SIDE_REASONING, "\n", text)


def split_into_clauses(text: str) -> list[Clause]:
    """Returns the clauses of an answer, which end at punctuation and before words such as "but"."""
    text = _without_markup(without_thinking(text)) + "\n"
    clauses_so_far: list[Clause] = []
    start = sentence = 0
    for boundary in BOUNDARY.finditer(text):
        ending = boundary.lastgroup
        written = text[start : boundary.start()]
        if words := _normalise(written):
            clauses_so_far.append(Clause(words, start, boundary.start(), sentence, ending, written))
        elif (
            clauses_so_far and not clauses_so_far[-1].ending
        ):  # As after the bracket in "Glasses (both): no".
            clauses_so_far[-1] = clauses_so_far[-1]._replace(ending=ending)
        start = boundary.end()
        if ending in ("stop", "question"):
            sentence += 1
    return clauses_so_far


def _without_markup(text: str) -> str:
    """Returns the text with its markup blanked out, and all positions kept.

    A LaTeX box, an XML element's name and "the answer is" each become a key with a colon.
    """
    text = _overwrite(STYLE, "", text)
    text = _overwrite(BOX, "\nfinal:", text)
    text = ELEMENT.sub(lambda tag: f"\n{tag[1] or tag[2]}:", text)
    text = _overwrite(OTHER_MARKUP, "\n", text)
    text = _overwrite(ECHO, "", text)
    return LABEL_AS_A_SENTENCE.sub(lambda label: f"{label['name']}:".ljust(len(label[0])), text)


def _overwrite(markup: re.Pattern[str], replacement: str, text: str) -> str:
    """Returns the text with each match replaced, and padded with spaces to its old length."""
    return markup.sub(lambda match: replacement.ljust(len(match[0])), text)


@lru_cache(maxsize=2**16)
def _normalise(text: str) -> str:
    """Returns the text in lower case, without symbols, and with contractions spelled out."""
    text = CAMEL_CASE.sub(" ", unicodedata.normalize("NFKC", text)).lower().replace("’", "'")
    text = CONTRACTION.sub(lambda short: CONTRACTIONS[short[0]], text)
    return " ".join(SYMBOLS.sub(" ", text).split())
