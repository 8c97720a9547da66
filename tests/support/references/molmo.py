"""Molmo by the code in its checkpoint's folder, which is tests/support/molmo_code."""

import torch
import transformers as hf
from PIL import Image


class Reference:
    def __init__(self, folder):
        self.processor = hf.AutoProcessor.from_pretrained(folder, trust_remote_code=True)
        self.model = hf.AutoModelForCausalLM.from_pretrained(
            folder, trust_remote_code=True, dtype="float32"
        )

    def encode(self, text):
        return self.processor.tokenizer.encode(text)

    def inputs(self, images, question):
        return self.processor.process(text=question, images=list(map(Image.open, images)))

    def logits(self, images, question, answer):
        inputs = self.inputs(images, question)
        inputs["input_ids"] = torch.tensor(inputs["input_ids"].tolist() + answer)
        output = self.model(**{name: each[None] for name, each in inputs.items()}, use_cache=False)
        return output.logits[0, -1], len(inputs["input_ids"])
