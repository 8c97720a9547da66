"""Qwen2.5-VL as its authors run it: their `qwen-vl-utils`, and their model in transformers."""

import torch
import transformers as hf
from qwen_vl_utils import process_vision_info


class Reference:
    def __init__(self, folder):
        self.processor = hf.Qwen2_5_VLProcessor.from_pretrained(folder)
        self.model = self.load(folder)

    def load(self, folder):
        return hf.Qwen2_5_VLForConditionalGeneration.from_pretrained(folder, dtype="float32")

    def encode(self, text):
        return self.processor.tokenizer.encode(text)

    def logits(self, images, question, answer):
        parts = [{"type": "image", "image": path} for path in images]
        chat = [{"role": "user", "content": [*parts, {"type": "text", "text": question}]}]
        text = self.processor.apply_chat_template(chat, add_generation_prompt=True)
        inputs = self.processor(text=text, images=process_vision_info(chat)[0], return_tensors="pt")
        count = len(answer)
        more = {
            "input_ids": answer,
            "attention_mask": [1] * count,
            "mm_token_type_ids": [0] * count,
        }
        for name in more.keys() & inputs.keys():
            inputs[name] = torch.tensor([inputs[name][0].tolist() + more[name]])
        return self.model(**inputs, logits_to_keep=1).logits[0, -1], inputs["input_ids"].shape[1]
