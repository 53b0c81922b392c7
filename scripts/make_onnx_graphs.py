"""Export DETR and SAM 2 as ONNX graphs that hold no weights.

Each weight in a graph is an offset into the publisher's own safetensors file, at the pinned
revision. Run this after changing a revision. It needs the `local` extra, onnx and onnxscript:

    python scripts/make_onnx_graphs.py
"""

import json
import lzma
import re
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import (
    DetrConfig,
    DetrForObjectDetection,
    ResNetConfig,
    Sam2Config,
    Sam2Model,
    Sam2VideoConfig,
    Sam2VideoModel,
)
from transformers.models.sam2_video.modeling_sam2_video import rotate_pairwise

from geotell.masking.subject import models

GRAPHS = Path(models.__file__).with_name("graphs")
TOLERANCE = 2e-3

# The published backbone has timm's names, and timm needs torchvision. The layers are the same.
DETR_NAMES = (
    (r"^model\.backbone\.conv_encoder\.model\.", "model.backbone.model."),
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


class Graph(torch.nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net


class Detector(Graph):
    def forward(self, pixels):
        detr = self.net.model
        features = detr.input_projection(detr.backbone.model(pixels).feature_maps[-1])
        everywhere = torch.ones_like(features[:, 0], dtype=torch.bool)
        positions = detr.position_embedding(features.shape, "cpu", pixels.dtype, everywhere)
        shared = {"spatial_position_embeddings": positions.flatten(2).transpose(1, 2)}
        encoded = detr.encoder(inputs_embeds=features.flatten(2).transpose(1, 2), **shared)
        queries = detr.query_position_embeddings.weight[None]
        decoded = detr.decoder(
            inputs_embeds=torch.zeros_like(queries),
            object_queries_position_embeddings=queries,
            encoder_hidden_states=encoded.last_hidden_state,
            **shared,
        ).last_hidden_state[0]
        scores = self.net.class_labels_classifier(decoded).softmax(-1)
        return scores, self.net.bbox_predictor(decoded).sigmoid()


class Encoder(Graph):
    def forward(self, pixels):
        return tuple(self.net.get_image_embeddings(pixels))


class Decoder(Graph):
    def forward(self, fine, middle, coarse, points, labels):
        sparse, dense = self.net.prompt_encoder(points[None, None], labels[None, None], None, None)
        positions = self.net.get_image_wide_positional_embeddings()
        # With this choice the decoder gives its single answer and its three alternatives.
        self.net.mask_decoder._dynamic_multimask_via_stability = lambda *answers: answers
        masks, scores, *_ = self.net.mask_decoder(
            coarse, positions, sparse, dense, False, [fine, middle]
        )
        return masks[0, 0], scores[0, 0]


class MemoryEncoder(Graph):
    def forward(self, coarse, mask):
        features = coarse - self.net.no_memory_embedding.view(1, -1, 1, 1)
        config = self.net.config
        levels = mask * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        memory, _ = self.net.memory_encoder(features, levels[None, None])
        return (memory.flatten(2)[0].T,)


class Tracker(Graph):
    """SAM 2's memory attention and decoder. Object pointers made no difference, and are left out.

    `slots` gives each memory's temporal encoding.
    """

    def forward(self, fine, middle, coarse, memories, slots):
        net, attention = self.net, self.net.memory_attention
        tokens = coarse.flatten(2)[0].T - net.no_memory_embedding[0]
        tokens = tokens + 0.1 * self.places(net.vision_encoder.neck, coarse)
        keys = memories + self.places(net.memory_encoder, coarse)
        keys = keys + net.memory_temporal_positional_encoding[slots, 0]
        turns = attention.rotary_emb(tokens, attention.position_ids)
        for layer in attention.layers:
            own = layer.layer_norm1(tokens)
            tokens = tokens + self.attend(layer.self_attn, own, own, own, *turns)
            own = layer.layer_norm2(tokens)
            tokens = tokens + self.attend(layer.cross_attn_image, own, keys, memories, *turns)
            hidden = layer.activation(layer.linear1(layer.layer_norm3(tokens)))
            tokens = tokens + layer.linear2(hidden)
        features = attention.layer_norm(tokens).T.reshape(coarse.shape)
        no_point = torch.zeros(1, 1, 1, 2), -torch.ones(1, 1, 1, dtype=torch.int64)
        sparse, dense = net.prompt_encoder(*no_point, None, None)
        positions = net.get_image_wide_positional_embeddings()
        masks, scores, _, presence = net.mask_decoder(
            features, positions, sparse, dense, True, [fine, middle]
        )
        return masks[0, 0], scores[0, 0] * (presence[0, 0] > 0)

    @staticmethod
    def places(owner, features):
        return owner.position_encoding(features.shape, "cpu", features.dtype).flatten(2)[0].T

    @staticmethod
    def attend(layer, queries, keys, values, cos, sin):
        """Values are projected after they are mixed, since a memory's are four times narrower."""
        queries, keys = (
            (part * cos + rotate_pairwise(part) * sin).flatten(0, 1)
            for part in (layer.q_proj(queries) * layer.scaling, layer.k_proj(keys))
        )
        return layer.o_proj(layer.v_proj((queries @ keys.T).softmax(-1) @ values.flatten(0, -2)))


def fold_batch_norms(backbone):
    """Move each frozen batch norm into its convolution, where onnxruntime computes it at load."""
    for layer in backbone.modules():
        if hasattr(layer, "normalization"):
            layer.forward = partial(folded_forward, layer)


def folded_forward(layer, features):
    conv, norm = layer.convolution, layer.normalization
    scale = norm.weight * (norm.running_var + 1e-5).rsqrt()
    weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    result = torch.conv2d(features, weight, bias, conv.stride, conv.padding)
    return layer.activation(result) if hasattr(layer, "activation") else result


def settings_of(weights):
    path = hf_hub_download(weights.repo, "config.json", revision=weights.revision)
    return json.loads(Path(path).read_bytes())


def load(net, weights, renamings=()):
    """Load the weights, and return each one's published name by its name in the graph."""
    tensors, published = load_file(weights.path()), {}
    for name in tensors:
        own = name
        for pattern, replacement in renamings:
            own = re.sub(pattern, replacement, own)
        published[own] = name
    net.load_state_dict({own: tensors[published[own]] for own in net.state_dict()})
    net.eval().requires_grad_(False).set_attn_implementation("eager")
    return {f"net.{own}": published[own] for own in net.state_dict()}


def export(name, module, inputs, weights, published, dynamic=None, other_inputs=None):
    model = torch.onnx.export(
        module.eval(), inputs, dynamic_shapes=dynamic, opset_version=20, optimize=False
    ).model_proto
    with weights.path().open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    used = {name for node in model.graph.node for name in node.input}
    for tensor in list(model.graph.initializer):
        if tensor.name not in used:
            model.graph.initializer.remove(tensor)
        elif tensor.name in published:
            start, end = header[published[tensor.name]]["data_offsets"]
            onnx.external_data_helper.set_external_data(
                tensor, models.WEIGHTS_FILE, 8 + length + start, end - start
            )
            tensor.ClearField("raw_data")
    graph = model.graph
    del graph.value_info[:]
    # These hold stack traces, with the paths of the machine that ran this.
    for part in (model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        del part.metadata_props[:]
        part.ClearField("doc_string")
    (GRAPHS / f"{name}.onnx.xz").write_bytes(lzma.compress(model.SerializeToString()))

    inputs = other_inputs or inputs
    found = models.Network(name, weights).run(*(tensor.numpy() for tensor in inputs))
    error = max(np.abs(a - b.numpy()).max() for a, b in zip(found, module(*inputs), strict=True))
    print(f"{name}: differs from torch by {error:.1e} on onnxruntime {onnxruntime.__version__}")
    assert error < TOLERANCE


def export_detr():
    settings = settings_of(models.DETR)
    del settings["backbone"]
    config = DetrConfig(**settings, backbone_config=ResNetConfig(out_features=["stage4"]))
    net = DetrForObjectDetection(config)
    published = load(net, models.DETR, DETR_NAMES)
    labels = [config.id2label[number] for number in range(config.num_labels)]
    (GRAPHS / "detr-labels.txt").write_text("\n".join(labels) + "\n")
    sides = ({2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC},)
    pixels, other = (torch.randn(1, 3, 320, 427),), (torch.randn(1, 3, 250, 200),)
    expected = net(*other).pred_boxes[0]
    fold_batch_norms(net.model.backbone)
    assert (Detector(net)(*other)[1] - expected).abs().max() < TOLERANCE
    export("detr", Detector(net), pixels, models.DETR, published, sides, other)


def sam_config(kind, side):
    config = kind(**settings_of(models.SAM))
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
    return config


def export_sam(side):
    net = Sam2Model(sam_config(Sam2Config, side))
    published = load(net, models.SAM)
    pixels = torch.randn(1, 3, side, side)
    export(f"sam-encoder-{side}", Encoder(net), (pixels,), models.SAM, published)
    box = torch.tensor([[20.0, 30.0], [300.0, 400.0]]), torch.tensor([2, 3])
    layers = [layer.contiguous() for layer in Encoder(net)(pixels)]
    count = {0: torch.export.Dim.DYNAMIC}
    export(
        f"sam-decoder-{side}",
        Decoder(net),
        (*layers, *box),
        models.SAM,
        published,
        (None, None, None, count, count),
        (*layers, torch.tensor([[200.0, 100.0]]), torch.tensor([1])),
    )


def export_tracking(side):
    config = sam_config(Sam2VideoConfig, side)
    config.memory_attention_rope_feat_sizes = [side // 16] * 2
    net = Sam2VideoModel(config)
    published = load(net, models.SAM)
    pixels, mask = torch.randn(1, 3, side, side) / 4, torch.zeros(side, side)
    pixels[..., 100:300, 200:400], mask[100:300, 200:400] = 2, 1
    layers = [layer.contiguous() for layer in Encoder(net)(pixels)]
    export("sam-memory", MemoryEncoder(net), (layers[-1], mask), models.SAM, published)
    memories = torch.stack(MemoryEncoder(net)(layers[-1], mask) * 2)
    count = {0: torch.export.Dim.DYNAMIC}
    export(
        "sam-tracker",
        Tracker(net),
        (*layers, memories, torch.tensor([6, 0])),
        models.SAM,
        published,
        (None, None, None, count, count),
        (*layers, memories[:1], torch.tensor([6])),
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    export_detr()
    for side in (models.QUICK_SIDE, models.FULL_SIDE):
        export_sam(side)
    export_tracking(models.QUICK_SIDE)
