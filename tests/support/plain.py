"""The reference for the engines: one plain `generate` per question, with no faceprobe code."""

import torch


def plain_answer(model, processor, images, prompt, max_tokens, **processor_arguments):
    """The text, and at each of its tokens the log-probabilities of yes and of no."""
    content = [{"type": "image"}] * len(images) + [{"type": "text", "text": prompt}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = processor(
        text=[text],
        images=[images],
        add_special_tokens=False,
        return_tensors="pt",
        **processor_arguments,
    )
    with torch.inference_mode():
        output = model.generate(
            **inputs,
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=max_tokens,
            output_logits=True,
            return_dict_in_generate=True,
        )
    tokenizer = processor.tokenizer
    tokens = output.sequences[0, inputs["input_ids"].shape[1] :].tolist()
    tokens = [token for token in tokens if token != tokenizer.eos_token_id]
    log_probabilities = torch.cat(output.logits)[: len(tokens)].log_softmax(-1)
    answer = {"text": tokenizer.decode(tokens)}
    for word in "yes", "no":
        forms = [space + case for space in ("", " ") for case in (word, word.title(), word.upper())]
        encoded = [tokenizer.encode(form, add_special_tokens=False) for form in forms]
        ids = sorted({each[0] for each in encoded if len(each) == 1} - {tokenizer.unk_token_id})
        answer[f"log_{word}"] = log_probabilities[:, ids].logsumexp(-1).tolist()
    return answer
