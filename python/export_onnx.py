#!/usr/bin/env python3
"""Writes a named network as an ONNX file with seeded random weights. It needs no GPU, and downloads nothing."""

import argparse
import difflib
import os
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, NoReturn

# ONNX Runtime's own builds would report to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Width, layers and heads.
BERTS = {"bert-base": (768, 12, 12), "bert-large": (1024, 24, 16)}
GPTS = {
    "gpt2-small": (768, 12, 12),
    "gpt2-medium": (1024, 24, 16),
    "gpt2-large": (1280, 36, 20),
    "gpt2-xl": (1600, 48, 25),
}
CLASSES = 100
# The graph is traced on so few samples, and given the real batch size afterwards.
TRACED_BATCH = 2
# Protocol Buffers hold at most 2 GiB.
MOST_BYTES_IN_FILE = 2 * 10**9


def refuse(message: str) -> NoReturn:
    sys.exit(message)


def image_model(name: str) -> tuple[Any, Any]:
    import torch
    from torchvision import models

    names = models.list_models(module=models)
    if name not in names:
        (nearest,) = difflib.get_close_matches(name, [*names, "lstm", *BERTS, *GPTS], n=1, cutoff=0)
        refuse(f"unknown model '{name}'; did you mean '{nearest}'?")
    # Their own initialisation is slow, and their side heads serve only training.
    options = {"init_weights": False, "aux_logits": False} if name in ("googlenet", "inception_v3") else {}
    network = models.get_model(name, **options).eval()
    images = torch.randn(TRACED_BATCH, 3, 224, 224)

    # Untrained batch norms do not normalise, so deep networks would overflow FP16 or fade into denormals. The bias
    # keeps most ReLUs open, so that rounding errors do not grow from layer to layer.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = None
            torch.nn.init.uniform_(module.weight, 0.2, 0.4)
            torch.nn.init.uniform_(module.bias, 0.4, 0.6)
        elif isinstance(module, torch.nn.Linear) and not module.weight.any():
            torch.nn.init.normal_(module.weight, std=0.02)
    network(images)
    return network.eval(), images


def sequence_model(name: str, length: int) -> tuple[Any, Any]:
    import torch

    body: Any
    if name == "lstm":
        width, body = 1024, torch.nn.LSTM(256, 1024, 8, batch_first=True)
        sample = torch.randn(TRACED_BATCH, length, 256)
    else:
        import transformers

        width, layers, heads = (BERTS | GPTS)[name]
        config: Any
        if name in BERTS:
            config = transformers.BertConfig(intermediate_size=4 * width)
        else:
            config = transformers.GPT2Config(use_cache=False)
        config.update({"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads})
        if length > config.max_position_embeddings:
            refuse(f"{name} takes a seq_length of at most {config.max_position_embeddings}")
        body = transformers.AutoModel.from_config(config, attn_implementation="eager")
        sample = torch.randint(0, 128, (TRACED_BATCH, length))

    network = torch.nn.ModuleDict({"body": body, "head": torch.nn.Linear(width, CLASSES)})

    def forward(samples: Any) -> Any:
        if name == "lstm":
            return network["head"](body(samples)[0][:, -1])
        # Transformers' own code for masks cannot be traced.
        mask = torch.zeros(1, 1, length, length) if name in BERTS else torch.full((1, 1, length, length), -1e4).triu(1)
        outputs = body(samples, attention_mask=mask)
        return network["head"](outputs.pooler_output if name in BERTS else outputs.last_hidden_state)

    network.forward = forward
    return network.eval(), sample


def trace(name: str, length: int, path: Path) -> None:
    import torch

    torch.manual_seed(0)
    # ONNX has no operator for the fused attention that ViT would take.
    torch.backends.mha.set_fastpath_enabled(False)
    with torch.no_grad():
        network, sample = sequence_model(name, length) if name in ("lstm", *BERTS, *GPTS) else image_model(name)
        # The tracing exporter is several times as fast as the newer one, and is the one that SuperBench uses.
        torch.onnx.export(
            network,
            (sample,),
            str(path),
            dynamo=False,
            opset_version=17,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {0: "batch"}, "output": {0: "batch"}},
        )


def drop_idle_casts(graph: Any) -> None:
    """GPT-2 casts floats to floats, and ONNX Runtime's CPU provider cannot load such a cast in FP16."""
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    for node in graph.node:
        if node.op_type == "Cast" and types.get(node.input[0]) == node.attribute[0].i:
            node.op_type = "Identity"
            del node.attribute[:]


def export(name: str, path: Path, precision: str, batch_size: int, length: int) -> None:
    import onnx

    if precision != "float32":
        from onnxruntime import quantization
        from onnxruntime.transformers import float16

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        traced = Path(folder) / "traced.onnx"
        trace(name, length, traced)
        is_large = sum(file.stat().st_size for file in Path(folder).iterdir()) > MOST_BYTES_IN_FILE
        if precision == "int8":
            quantized = Path(folder) / "quantized.onnx"
            # With signed weights, older releases of ONNX Runtime have no kernel for a convolution.
            kind = quantization.QuantType.QUInt8
            quantization.quantize_dynamic(traced, quantized, weight_type=kind, use_external_data_format=is_large)
            traced = quantized
        if precision == "float16":
            onnx.shape_inference.infer_shapes_path(traced)
        model = onnx.load(traced)
    if precision == "float16":
        drop_idle_casts(model.graph)
        model = float16.convert_float_to_float16(model, disable_shape_infer=True)
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = batch_size
    # onnx appends to this file, and makes it readable only by its owner.
    weights = path.with_name(f"{path.name}.data")
    weights.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=is_large, location=weights.name)
    for written in filter(Path.exists, (path, weights)):
        written.chmod(path.stat().st_mode)
        # A cache must not keep a file that a power cut has left short.
        with written.open("rb") as file:
            os.fsync(file.fileno())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a classifier of torchvision, or " + ", ".join(["lstm", *BERTS, *GPTS]))
    parser.add_argument("file", type=Path)
    parser.add_argument("--precision", choices=["float32", "float16", "int8"], default="float32")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--seq-length", type=int, default=512)
    arguments = parser.parse_args()
    if min(arguments.batch_size, arguments.seq_length) < 1:
        parser.error("the batch size and the sequence length must be at least 1")
    warnings.simplefilter("ignore")
    try:
        export(arguments.model, arguments.file, arguments.precision, arguments.batch_size, arguments.seq_length)
    except ModuleNotFoundError as error:
        refuse(
            f"{sys.executable} lacks {error.name}; activate a Python environment that has torch, torchvision, onnx and "
            "onnxruntime or onnxruntime-gpu, and for BERT and GPT-2 transformers"
        )


if __name__ == "__main__":
    main()
