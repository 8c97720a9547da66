"""LLaVA-OneVision-1.5 as transformers 5 has it, which keeps a pair's images apart as training does.

The engine runs the authors' own code. They prepare a request with Qwen's tools.
"""

import json

import transformers as hf
from safetensors.torch import load_file

from support.references import qwen

NAMES = {
    "visual.class_": "visual.cls_embeddings.class_",
    "merger.ln_q": "merger.norm",
    "merger.mlp.0": "merger.linear_fc1",
    "merger.mlp.2": "merger.linear_fc2",
}


class Reference(qwen.Reference):
    def load(self, folder):
        theirs = json.loads((folder / "config.json").read_text())
        text, vision = theirs["text_config"], theirs["vision_config"]
        sizes = {n: vision[n] for n in ("depth", "hidden_size", "intermediate_size", "num_heads")}
        config = hf.LlavaOnevision15Config(
            text_config=text | {"model_type": "qwen3"},
            vision_config=sizes | {"out_hidden_size": text["hidden_size"]},
        )
        weights = load_file(folder / "model.safetensors")
        for old, new in NAMES.items():
            weights = {name.replace(old, new): each for name, each in weights.items()}
        model = hf.LlavaOnevision15ForConditionalGeneration(config)
        model.load_state_dict(weights)
        return model.eval()
