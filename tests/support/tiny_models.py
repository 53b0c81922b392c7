"""Models of the real architectures with a few random weights, saved as the hub would hold them."""

import string

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SIDE = 32
_LAYERS = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
}
_VISION = _LAYERS | {"image_size": SIDE, "patch_size": 8}
_VOCABULARY = ["<pad>", "<s>", "<unk>", "</s>", *string.ascii_lowercase]
_TEXT = _LAYERS | {
    "vocab_size": len(_VOCABULARY),
    "max_position_embeddings": 64,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 3,
}


def save_clip(folder, seed=0):
    torch.manual_seed(seed)
    model = hf.CLIPModel(hf.CLIPConfig(text_config=_TEXT, vision_config=_VISION, projection_dim=16))
    pictures = hf.CLIPImageProcessorPil(size={"shortest_edge": SIDE}, crop_size=SIDE)
    return _saved(folder, model, hf.CLIPProcessor(pictures, _tokenizer()))


def save_siglip(folder, seed=0):
    torch.manual_seed(seed)
    model = hf.SiglipModel(hf.SiglipConfig(text_config=_TEXT, vision_config=_VISION))
    pictures = hf.SiglipImageProcessorPil(size={"height": SIDE, "width": SIDE})
    return _saved(folder, model, hf.SiglipProcessor(pictures, _tokenizer()))


def _tokenizer():
    numbered = {token: index for index, token in enumerate(_VOCABULARY)}
    letters = Tokenizer(models.BPE(numbered, [], unk_token="<unk>"))
    letters.pre_tokenizer = pre_tokenizers.Split(" ", "removed")
    letters.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 3)]
    )
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=letters, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    )


def _saved(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
