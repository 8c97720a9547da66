"""A real LoRA adapter for SmolVLM, and what its merged model answers in plain transformers."""

import polars as pl
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForImageTextToText

RATED = {"identity": "How alike are these faces?", "scale": [1, 7]}


def make_lora(smolvlm, folder, seed=0):
    """On the vision tower, the projector and the language model. Gives the merged model."""
    torch.manual_seed(seed)
    base = AutoModelForImageTextToText.from_pretrained(smolvlm, dtype="float32")
    model = get_peft_model(base, LoraConfig(r=2, target_modules=["q_proj", "v_proj", "proj"]))
    for name, weights in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weights, std=0.04 if "text_model" in name else 0.1)
    model.save_pretrained(folder)
    return model.merge_and_unload().eval()


def next_token(model, processor, images, text):
    """By each word that is asked for, its probability after this text."""
    inputs = processor(text=[text], images=[images], add_special_tokens=False, return_tensors="pt")
    with torch.inference_mode():
        chances = model(**inputs).logits[0, -1].double().softmax(-1)
    vocabulary = processor.tokenizer.get_vocab()

    def chance(word):
        forms = {space + case for space in ("", "Ġ") for case in (word, word.title(), word.upper())}
        return chances[[vocabulary[form] for form in forms & vocabulary.keys()]].sum()

    return chance


def prompt_for(question):
    return f"<|im_start|>User:<image><image>{question}<end_of_utterance>\nAssistant:"


def log_odds_of(model, processor, images):
    prompt = prompt_for("Do these two images show the same person? Answer yes or no.")
    chance = next_token(model, processor, images, prompt)
    return float((chance("yes") / chance("no")).log())


def assert_answers_are_of(model, processor, images, answers):
    """They are about one pair, with several seeds, and also under the condition RATED."""
    opening = answers.filter(
        pl.col("text").str.contains("^ (Yes|No)"), pl.col("condition").is_null()
    )
    expected = log_odds_of(model, processor, images)
    assert opening.height
    assert opening["log_odds"].to_list() == pytest.approx([expected] * opening.height, abs=0.01)
    base = AutoModelForImageTextToText.from_pretrained(model.name_or_path, dtype="float32")
    assert abs(log_odds_of(base, processor, images) - expected) > 0.03
    base.model.text_model = model.model.text_model  # As an engine would that left out the tower.
    assert abs(log_odds_of(base, processor, images) - expected) > 0.03
    assert answers.n_unique(["condition", "text"]) > answers["condition"].n_unique()  # It samples.

    rated = answers.filter(pl.col("text").str.contains(r"^ [1-7][.\n]?$"), condition="rated")
    question = (
        "How alike are these faces? Answer with one number, from 1 (least alike) to 7 (most alike)."
    )
    chance = next_token(model, processor, images, f"{prompt_for(question)} ")
    chances = {digit: float(chance(str(digit))) for digit in range(1, 8)}
    mean = sum(digit * each for digit, each in chances.items()) / sum(chances.values())
    assert rated.height
    assert rated["mean_rating"].to_list() == pytest.approx([mean] * rated.height, abs=0.01)
