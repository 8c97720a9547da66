"""The patterns of languages.yaml, each over all of its languages."""

import re
from pathlib import Path

import yaml

LANGUAGES = yaml.safe_load(Path(__file__).with_name("languages.yaml").read_bytes())
LETTER = r"[a-z\xe0-\u04ff]"  # Of the scripts that put a space around each word.


def _any(*keys: str) -> str:
    lists = [each[key] for each in LANGUAGES.values() for key in keys if key in each]
    longest_first = sorted(", ".join(lists).split(", "), key=len, reverse=True)
    return rf"(?<!{LETTER})(?:{'|'.join(longest_first)})(?!{LETTER})"


WORD = re.compile(f"(?P<yes>{_any('affirm')})|{_any('deny')}")
LABEL = re.compile(_any("label"))
CLAIM = re.compile(f"(?P<same>{_any('same')})|{_any('different')}")
NEGATION = re.compile(_any("negation"))
PLAIN = re.compile(rf"(?:{_any('plain', 'negation')}| )*+")
REFUSAL = re.compile(_any("refusal"))
FEATURE = re.compile(_any("feature"))
