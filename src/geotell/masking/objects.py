"""Puts boxes round people, animals, vehicles and everyday things, with DETR."""

import json
import re
from dataclasses import dataclass
from typing import Any

from PIL import Image

from geotell.masking.regions import Box
from geotell.masking.vision_models import Weights, fast_precision, model_input, ready_to_run
from geotell.models.local.pretrained import once

DETR = Weights("facebook/detr-resnet-50", 167)

_SHORT_SIDE, _LONG_SIDE = 640, 1066
_SHORTEST_SIDE = 32
_LEAST_SCORE = 0.5

# The published backbone is in timm's naming, and timm needs torchvision. The layers are the same.
_BACKBONE = "model.backbone.model."
_RENAMINGS = (
    (r"^model\.backbone\.conv_encoder\.model\.", _BACKBONE),
    (r"model\.(conv|bn)1\.", r"model.embedder.embedder.\1."),
    (r"layer(\d)\.(\d+)\.", lambda at: f"encoder.stages.{int(at[1]) - 1}.layers.{at[2]}."),
    (r"\.(conv|bn)(\d)\.", lambda at: f".layer.{int(at[2]) - 1}.{at[1]}."),
    (r"\.downsample\.0\.", ".shortcut.conv."),
    (r"\.downsample\.1\.", ".shortcut.bn."),
    (r"\.conv\.", ".convolution."),
    (r"\.bn\.", ".normalization."),
    (r"\.out_proj\.", ".o_proj."),
    (r"\.(fc\d)\.", r".mlp.\1."),
)


@dataclass(frozen=True, slots=True)
class DetectedObject:
    label: str
    """One of COCO's 80 classes."""
    score: float
    box: Box


def find_objects(image: Image.Image) -> list[DetectedObject]:
    """The surest first. Any thread may call it."""
    import torch

    model = once(_load, DETR.repo)
    scale = min(_SHORT_SIDE / min(image.size), _LONG_SIDE / max(image.size))
    width, height = (max(_SHORTEST_SIDE, round(side * scale)) for side in image.size)
    with torch.inference_mode(), fast_precision():
        found = model(model_input(image, (width, height)))
    # The last class is "nothing".
    scores, classes = found.logits[0].float().softmax(-1)[:, :-1].max(-1)
    centres, sizes = found.pred_boxes[0].float().cpu().split(2, -1)
    edges = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1)
    boxes = (edges * torch.tensor(image.size * 2)).tolist()
    objects = [
        DetectedObject(model.config.id2label[number], score, tuple(box))
        for score, number, box in zip(scores.tolist(), classes.tolist(), boxes, strict=True)
        if score >= _LEAST_SCORE
    ]
    return sorted(objects, key=lambda found: -found.score)


def _load(_: str) -> Any:
    config_file, tensor_file = DETR.files()
    import torch
    from safetensors.torch import load_file
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    settings = json.loads(config_file.read_bytes())
    del settings["backbone"]
    config = DetrConfig(**settings, backbone_config=ResNetConfig(out_features=["stage4"]))
    with torch.device("meta"):
        model = DetrForObjectDetection(config)
    tensors = {
        _renamed(name): tensor
        for name, tensor in load_file(tensor_file).items()
        if not name.endswith("num_batches_tracked")
    }
    model.load_state_dict(tensors, assign=True)
    return ready_to_run(model)


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMINGS:
        name = re.sub(pattern, replacement, name)
    return name
