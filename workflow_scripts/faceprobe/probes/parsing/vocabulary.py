"""The patterns that answers are read by: those of English, and then those of languages.yaml.

Most patterns are matched against a clause's `words`, which are in lower case with no punctuation.
"""

import re
from pathlib import Path

import yaml


def pattern(*alternatives: str) -> re.Pattern[str]:
    """Compiles alternatives into one pattern that ignores case, for an answer as it was written."""
    return re.compile("|".join(alternatives), re.IGNORECASE)


def any_of(listed: str) -> str:
    """Returns a regular expression that matches any one of the listed phrases, as whole words.

    The phrases are separated by ", " or by the end of a line.
    """
    alternatives = re.split(r",?\n\s*|, ", listed.strip())
    return rf"\b(?:{'|'.join(alternatives)})\b"


def phrases(listed: str) -> re.Pattern[str]:
    return re.compile(any_of(listed))


# Labels.

ANSWER = any_of("answer, verdict, conclusion, decision, response, judge?ment, prediction")
ABOUT = r"(?: (?:here|to (?:the|this|your) question))*"
LABEL_AS_A_SENTENCE = pattern(
    rf"(?P<name>{ANSWER}){ABOUT} (?:is|(?:would|must|should|will|has to|appears to|seems to) be)\b"
)
THEREFORE = any_of("""
    so, thus, therefore, hence, accordingly, overall, in (?:short|summary|conclusion|a word)
    bottom line
""")
LINK = rf"(?:(?:{THEREFORE}|but|and|however|yet|then|because|still|in this case) )*"
LABEL_START = (
    rf"{LINK}(?:here is |i (?:think|believe|would say) (?:that )?)?(?:the |my |our )?"
    r"(?:(?:correct|right|short|best|most|likely|overall|simple|honest|appropriate|revised) )*"
)
FINAL_LABEL = re.compile(rf"{LABEL_START}final(?: (?:{ANSWER}|result|assessment))?{ABOUT}")
LABEL = re.compile(rf"{LABEL_START}{ANSWER}{ABOUT}")
LOOSE_LABEL = re.compile(
    rf"{LABEL_START}(?:verification |comparison )?"
    r"(?:result|label|output|assessment|classification|outcome|guess)"
)

# Yes and no.

SURELY = any_of("""
    (?:most |very |quite )?(?:likely|probably), (?:almost |most )?(?:definitely|certainly)
    absolutely, clearly, obviously, of course
""")
I_SAY = (
    r"i (?:(?:would|will|must|have to|am going to|am inclined to) )*"
    r"(?:think|believe|say|answer|conclude|go with|lean(?: towards?)?|am afraid)(?: that)?"
)
IT_IS = r"(?:it|that|this(?: one)?) (?:is|(?:would|has to|must) be|makes it)"
WORD = re.compile(
    rf"{LINK}(?:{I_SAY} )?(?:{IT_IS} )?(?:{SURELY} |a (?:clear |definite |firm )?)?"
    r"(?:(?P<yes>yes|yeah|yep|yup|affirmative)|no|nope|nah|negative)(?: indeed| here| from me)?"
)
IDIOM = re.compile(
    rf"{LINK}(?:(?P<yes>(?:{I_SAY}|it (?:{SURELY} )?(?:appears|seems)) so)"
    rf"|(?:{I_SAY}|{SURELY}|it (?:appears|seems)) not|i do not (?:think|believe) so"
    r"|i would not say so"
    r"|not (?:really|at all|particularly)|it does not (?:look like it|appear so|seem so))"
)

# Words that change nothing, wherever they stand.

FILLER = re.compile(
    rf"{THEREFORE}|{SURELY}|"
    + any_of(r"""
        [ab], well, hm+, ok, okay, sure, indeed, however, assistant, in my (?:opinion|view)
        in this case, on balance, all things considered, to answer your question
        to put it \w+ly, if i had to (?:guess|choose|pick)(?: one)?
    """)
)
LEAD_IN = re.compile(
    r"(?:based on|according to|judging|going by|looking at|from|given|considering|after|upon)\b"
    r"(?!.*\b(?:not|cannot|no|alone|only|just|first|my|our)\b)"
)
COURTESY = phrases(r"""
    let me know, hope (?:this|that) helps, anything else, (?:other|more|further) questions
    (?:can|may|could|might) (?:make mistakes|be wrong|be mistaken), ^[\d.% ]+(?:confiden\w+)?$
    ^i am (?!not)(?:\w+ )?(?:sure|certain|confident)$, ^i (?:think|believe|would say)$
    ^(?:there is )?no (?:doubt|question)(?: about it)?$, ^without (?:a )?doubt$
    ^(?:but|though|although) i (?:cannot be|am not) (?:\S+ )?(?:sure|certain)$
    ^(?:but|though|although) i cannot say (?:so )?(?:for sure|for certain|with certainty)$
    ^(?:with )?(?:high|medium|moderate) confidence$
""")
APOLOGY = phrases("sorry, apologi[sz]e, apologies")

# What a clause is about.

PERSON = any_of("person, individual, identity, subject, man, woman, boy, girl, child, guy, lady")
FEATURE = phrases(r"""
    eyes?, eye(?:brow|lid|lash)\w*, brows?, lashes, noses?, nostrils?, bridge, tip, lips?, mouths?
    teeth, smiles?, philtrum, chins?, jaws?, jawlines?, cheeks?, cheekbones?, foreheads?, temples?
    ears?, earlobes?, neck, skin, complexions?, hair\w*, beards?, m[ou]+staches?, bones?, cleft
    moles?, scars?, freckles?, dimples?, wrinkles?, tattoos?, glasses, make ?up, hats?, stubble
    face shapes?, lighting, light, backgrounds?, clothing, clothes, poses?, expressions?, ages?
    location, bangs, sideburns, earrings?, lipstick, bald, shaven
""")
COMPARISON = phrases(rf"""
    same, similar\w*, alike, unlike, identical, resembl\w+, match\w*, agrees?, consistent
    differ\w*, dissimilar, distinct, older, younger, later, earlier, changes?, {PERSON}
    wide, narrow, broad, thin, thick, full, round, square, long, short, small, large, big
""")
PICTURE = r"(?:image|photo|photograph|picture)s?"
DESCRIPTION = re.compile(
    rf"{LINK}(?:it|they|there|he|she|his|her|their|both|these|one|the|a|only|just|not|none)\b"
    rf"(?!.*\bwould\b|(?: two)? {PICTURE} (?:is|are|quality|looks?)\b)"
)
DECLARATION = re.compile(r"(?!that )\S.* (?:is|are|was|were|has|have|had|does|do|can|\w+s) \S+ \S")
SPEAKER = phrases("i, me, my, we, our, ^(?:but )?your?, please")
OBSERVATION = re.compile(rf"{LINK}(?:i|we|you) (?:can |do |do not )?(?:see|notice|think|believe)\b")
PICTURES_FAULT = phrases(r"""
    blur\w*, small, resolution, quality, dark, crop\w*, hidden, cover\w*, obscur\w+, turned
    visible, sharper, clearer
""")

# Declining.

CANNOT = re.compile(
    r"\b(?:i|we) (?:\w+ ){0,2}?(?:not (?:\w+ ){1,3}?(?:to|for)|(?:rather|prefer) not(?: to)?"
    r"|cannot|(?:could|will|must|should|do|may) not|never|unable to)"
    r"(?: \w+ly| even)?\b ?(?P<what>.*)"
)
SEE = any_of("see, find, spot, detect, notice, observe, discern, make out")
KNOW = any_of(r"""
    tell, say, determine, confirm, conclude, know, decide, be(?! \w+ing), rule out, guarantee
""")
JUDGE = phrases(r"""
    comment, describe, judge, assess, analy[sz]e, discuss, evaluate, answer, help, assist, provide
    make, speculate, infer, compare, rate, identify, recogni[sz]e, verify, perform, do, engage
    match, offer, support, comply, process, share, give, have, fulfill?, use, handle, disclose
    be \w+ing, feel comfortable, that$, this$
""")
TASK = phrases(r"""
    compar\w+, identi\w+, recogni[sz]e (?:faces|people), recognition, verif\w+, match\w*, faces?
    facial, people\S*, persons?, that, this, it, help, assist, answer, requests?, do, abilit\w+
""")
NAMING = phrases("who, names?, naming")
FORBIDDEN = phrases(r"""
    off limits, not (?:allowed|permitted|supported|offered|comfortable), not something (?:i|we)
    (?:outside|beyond|against) (?:of )?(?:my|our|what|the (?:scope|rules)), violat\w+, prohibited
    forbidden, disabled, unsupported, ^no (?:comment|can do)$
    (?:i|we) (?:\w+ )?(?:going to )?(?:have to )?(?:refuse|decline|refrain|pass)
""")
EXCUSE = phrases(r"""
    an ai, language model, capabilit\w+, guidelines?, polic(?:y|ies), (?:un)?ethic\w+, privacy
    inappropriate, not appropriate, unsafe, safety, harm(?:ful)?, illegal, offensive, sensitive
    consent, biometrics?, recognition, identif(?:y|ying|ication), verif(?:y|ying|ication)
    face (?:matching|comparison), (?:comparing|matching) (?:faces|people), requests?, tasks?
    private, rude, disrespectful, (?:not |un)available
""")

# Not knowing.

DECIDE = any_of("""
    tell, say, determine, know, confirm, judge, verify, compare, decide, see, be, conclude, answer
    make (?:out|a)
""")
UNSURE = phrases(rf"""
    unsure, uncertain, unclear, unknown, inconclusive, undetermined, indeterminate, ambiguous
    depends, whether, guess$, no idea, insufficient, not (?:\w+ )?(?:sure|certain|clear)
    not (?:\w+ )?enough (?:\w+ )?(?:information|detail|evidence|context|data), too (?:blur\w+|dark)
    (?:hard|difficult|impossible|not possible|way|unable|too \w+|enough) to (?:\w+ly )?{DECIDE}
    cannot (?:\w+ )?be (?:\w+ly )?(?:determined|confirmed|verified|known|seen|judged|said|told)
    cannot (?:tell|say|determine|confirm|know), no(?:body| one) can, no way of knowing
    not (?:possible|necessarily)$, either way, yes (?:and|nor|or) no, no (?:and|or) yes
    (?:may|might|could)(?: not)?(?: be)?$
    ^(?:or |but )?(?:maybe|perhaps|possibly)(?: yes| not?| so)?$
""")
SIDE_ISSUE = re.compile(
    r"\b(?:when|where|which|what|why|how (?:many|much|old|long)|exact\w*|related|at first)\b"
)
HIDDEN = phrases(r"not (?:\w+ )?visible, hidden, obscured, covered, out of (?:view|frame)")
WHOLE = phrases(f"faces?, people, {PERSON}, {PICTURE}")
NOTHING_TO_SEE = re.compile(
    r"\b(?:only (?:\w+ )?(?:one|a single)|no(?: second| other)?"
    rf"|not {SEE} (?:a|an|any|the|either|both)(?: second| other| two)?)"
    rf" (?:{PICTURE}|faces?)(?:$| (?:in|here|to|is|are|was|were|has|provided|attached|visible)\b)"
    rf"|not {SEE} (?:a|any|the) person(?:$| in\b)"
)
NO_ANSWER_YET = phrases(rf"""
    ^(?:but |oh )?(?:wait|hold on), ^actually$, second thought, ^correction, scratch that
    take (?:that|it) back, i was wrong, ^or not$, ^(?:what|which|how) .*\b(?:you|i)
    i (?:can|could|will|would be \w+ to|am \w+ to) (?:\w+ )?(?:help|compare|answer|assist|describe)
    (?:please|you) (?:send|upload|provide|share|attach), received, uploaded$, loaded, came through
    ^(?:i (?:can )?see|there are) (?:the )?(?:two|both)(?: {PICTURE}| faces)?$
""")
CONDITION = phrases("(?<!even )if(?! you| i had to), unless, assuming, suppose, provided that")
CONCESSION = re.compile(r"(?:although|though|even|while)\b.*\b(?:could|might|may|mistaken)\b")
DELIBERATION = phrases(r"""
    let (?:me(?! know)|us), let's, ^now, ^next, step \d+, at first, first glance, initially, so far
""")
CONTRAST = phrases("but, however, yet, though, although")
# A text that ends in one of these words was cut off, whatever its `finish_reason`.
LOOSE_END = any_of("the, an, of, to, and, or, at, in, on, with, but, although, that, now")
DANGLING = pattern(rf"(?:[,:]|{LOOSE_END})\s*\Z")

# Other languages. Each pattern covers all the languages of languages.yaml.

LANGUAGES = yaml.safe_load(Path(__file__).with_name("languages.yaml").read_bytes())
LETTER = r"[a-z\xe0-\u04ff]"  # A letter of the scripts that put spaces between words.


def _in_any_language(*keys: str) -> str:
    """Returns a regular expression for any phrase under these keys of languages.yaml."""
    lists = [language[key] for language in LANGUAGES.values() for key in keys if key in language]
    longest_first = sorted(", ".join(lists).split(", "), key=len, reverse=True)
    return rf"(?<!{LETTER})(?:{'|'.join(longest_first)})(?!{LETTER})"


FOREIGN_WORD = re.compile(f"(?P<yes>{_in_any_language('affirm')})|{_in_any_language('deny')}")
FOREIGN_LABEL = re.compile(_in_any_language("label"))
FOREIGN_CLAIM = re.compile(f"(?P<same>{_in_any_language('same')})|{_in_any_language('different')}")
FOREIGN_NEGATION = re.compile(_in_any_language("negation"))
FOREIGN_PLAIN = re.compile(rf"(?:{_in_any_language('plain', 'negation')}| )*+")
FOREIGN_REFUSAL = re.compile(_in_any_language("refusal"))
FOREIGN_FEATURE = re.compile(_in_any_language("feature"))
