"""Qwen2.5-VL with a few random weights. Its processor has a video half, which needs torchvision."""

from pathlib import Path

import torch
import transformers as hf
from tokenizers import pre_tokenizers

_SPECIAL = [
    *("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>"),
    *("<|image_pad|>", "<|video_pad|>"),
]
_TOOLS = (
    "{% if tools %}<|im_start|>system\n{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}"
    "<|im_end|>\n{% endif %}"
)
_MESSAGES = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% for part in message.content %}"
    "{% if part.type == 'image' %}<|vision_start|><|image_pad|><|vision_end|>"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}"
    "{% for call in message.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_qwen(folder, seed=0, takes_tools=True):
    tokens = [*_SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    number = {token: index for index, token in enumerate(tokens)}
    tokenizer = hf.Qwen2Tokenizer(number, [], eos_token="<|im_end|>", extra_special_tokens=_SPECIAL)
    layers = {"hidden_size": 32, "intermediate_size": 32}
    text = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    text |= {"vocab_size": len(tokens), "bos_token_id": 0, "eos_token_id": number["<|im_end|>"]}
    text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
    config = hf.Qwen2_5_VLConfig(
        text_config=layers | text,
        vision_config=layers | {"depth": 1, "num_heads": 2, "out_hidden_size": 32},
        image_token_id=number["<|image_pad|>"],
        video_token_id=number["<|video_pad|>"],
        vision_start_token_id=number["<|vision_start|>"],
        vision_end_token_id=number["<|vision_end|>"],
    )
    torch.manual_seed(seed)
    for part in (hf.Qwen2_5_VLForConditionalGeneration(config), tokenizer):
        part.save_pretrained(folder)
    hf.Qwen2VLImageProcessorPil().save_pretrained(folder)
    Path(folder, "chat_template.jinja").write_text(_TOOLS * takes_tools + _MESSAGES)
    return str(folder)
