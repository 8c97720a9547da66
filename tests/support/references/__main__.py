"""Run as: python -m support.references MODULE FOLDER REQUESTS OUT. It decodes greedily."""

import json
import sys
from importlib import import_module
from pathlib import Path

import torch

STEPS = 2


def spellings(reference, word):
    forms = (space + case for space in ("", " ") for case in (word, word.title(), word.upper()))
    return [tokens[0] for tokens in map(reference.encode, forms) if len(tokens) == 1]


def answer(reference, images, question):
    tokens, found = [], {"log_yes": [], "log_no": []}
    for _ in range(STEPS):
        logits, length = reference.logits(images, question, tokens)
        found.setdefault("prompt_tokens", length)
        chances = logits.double().log_softmax(0)
        for word in "yes", "no":
            found[f"log_{word}"].append(float(chances[spellings(reference, word)].logsumexp(0)))
        tokens.append(int(logits.argmax()))
    return found


if __name__ == "__main__":
    module, folder, requests, out = sys.argv[1:]
    reference = import_module(module).Reference(Path(folder))
    with torch.inference_mode():
        answers = [
            answer(reference, images, question)
            for images, questions in json.loads(requests)
            for question in questions
        ]
    Path(out).write_text(json.dumps(answers))
