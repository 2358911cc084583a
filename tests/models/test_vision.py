"""The image networks and the LSTM, beside those of torchvision, transformers and torch.nn."""

import json
import math

import pytest
import torch
import torchvision
import transformers
from oracle import PLACES, ProbeError, assert_same_tensors, distance, needs_gpu
from runs import run_model
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import cross_entropy
from torchvision.models.convnext import CNBlockConfig, ConvNeXt

CLASSES = 7
IN_TORCHVISION = [
    "alexnet",
    *(f"densenet{depth}" for depth in (121, 161, 169, 201)),
    "googlenet",
    "inception_v3",
    *(f"mnasnet{scale}" for scale in ("0_5", "0_75", "1_0", "1_3")),
    "mobilenet_v2",
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
    "resnext50_32x4d",
    "resnext101_32x8d",
    "wide_resnet50_2",
    "wide_resnet101_2",
    *(f"shufflenet_v2_x{scale}" for scale in ("0_5", "1_0", "1_5", "2_0")),
    "squeezenet1_0",
    "squeezenet1_1",
    *(f"vgg{depth}{norms}" for depth in (11, 13, 16, 19) for norms in ("", "_bn")),
    "vit_b_16",
    "vit_l_16",
    "convnext_base",
    "convnext_large",
]
AUXILIARY_WEIGHTS = {"googlenet": 0.3, "inception_v3": 0.4}
SMALL_CONVNEXT = {"depths": [1, 2, 3, 1], "hidden_sizes": [8, 16, 24, 32]}
SMALL_VIT = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 96}
SMALL_LSTM = {"input_size": 12, "hidden_size": 16, "num_layers": 3, "seq_len": 5}


class Lstm(nn.Module):
    def __init__(self, input_size=256, hidden_size=1024, num_layers=8, bidirectional=False, num_classes=100, **_):
        super().__init__()
        self.lstm = nn.LSTM(input_size, hidden_size, num_layers, batch_first=True, bidirectional=bidirectional)
        self.classifier = nn.Linear(hidden_size * (1 + bidirectional), num_classes)

    def forward(self, x):
        return self.classifier(self.lstm(x)[0][:, -1])


def without_values(name, **options):
    if name in AUXILIARY_WEIGHTS:
        options["init_weights"] = False
    with torch.device("meta"):
        return torchvision.models.get_model(name, **options)


def count(model):
    return sum(parameter.numel() for parameter in model.parameters())


@torch.no_grad()
def scramble(model, small=()):
    """No ones or zeros to hide behind, and no dropout. The modules in `small` give so little that an epsilon counts."""
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False):
            if name == "weight" and parameter.dim() > 1:
                parameter.normal_(0, math.sqrt(2 / parameter[0].numel()))
            elif name in ("weight", "layer_scale", "layer_scale_parameter"):
                parameter.uniform_(0.5, 1.5)
            else:
                # With most ReLUs open, depth does not blow rounding errors up, and some values reach ReLU6's top.
                parameter.normal_(1.5 if isinstance(module, nn.BatchNorm2d) else 0, 0.2)
            if module in small:
                parameter.mul_(0.05)
        if isinstance(module, nn.Dropout):
            module.p = 0
    return model


@torch.no_grad()
def settle_norms(model, images):
    """Gives the batch norms running statistics that are near those of the images, so that the signal gets through."""
    norms = {module: module.momentum for module in model.modules() if isinstance(module, nn.BatchNorm2d)}
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = 1
    if norms:
        model.train()(images)
    for norm, momentum in norms.items():
        norm.momentum = momentum
        norm.running_mean.mul_(torch.empty_like(norm.running_mean).uniform_(0.95, 1.05))
        norm.running_var.lerp_(norm.running_var.mean(), torch.empty_like(norm.running_var).uniform_(0.1, 0.4))


def scrambled_cnn(name, images):
    model = without_values(name, num_classes=CLASSES).to_empty(device="cpu")
    has_norms = any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
    scramble(model, small={module for module in model.modules() if has_norms and isinstance(module, nn.Conv2d)})
    settle_norms(model, images)
    return model


def assert_same_network(probe, name, reference, values, config, where, gradient_tolerance=1e-4):
    """In evaluation mode, and then in training mode with the gradients and what it leaves in the running statistics."""
    options = {"config": {"num_classes": CLASSES} | config, **where}
    with torch.no_grad():
        expected = reference.eval()(values)
    assert distance(expected[0], expected[1]) > 2e-3, "the reference hardly depends on its input"
    found = probe.run(name, reference.state_dict(), values, **options)
    assert found.answer["notes"] == []
    assert distance(found["logits"], expected) < 2e-5

    labels = torch.randint(CLASSES, (len(values),))
    found = probe.run(name, probe.folder, values, labels, training=True, **options)
    before = {key: buffer.clone() for key, buffer in reference.named_buffers() if buffer.is_floating_point()}
    output = reference.train()(values)
    logits, *auxiliary = output if isinstance(output, tuple) else [output]
    loss = cross_entropy(logits, labels) + sum(AUXILIARY_WEIGHTS[name] * cross_entropy(x, labels) for x in auxiliary)
    loss.backward()
    assert distance(found["logits"], logits) < 2e-5
    assert distance(found["loss"], loss) < 2e-5
    # Some of the references' 1 x 1 filters are matrices in ours.
    gradients = {key: parameter.grad.squeeze() for key, parameter in reference.named_parameters()}
    assert_same_tensors({key: t.squeeze() for key, t in found.gradients.items()}, gradients, gradient_tolerance)
    if before:
        ours = {key: value - before[key] for key, value in found.values.items()}
        assert_same_tensors(ours, {key: reference.get_buffer(key) - before[key] for key in before}, 1e-2)


@pytest.mark.parametrize("name", IN_TORCHVISION)
def test_has_as_many_parameters_as_in_torchvision(probe, name):
    assert probe.count(name) == count(without_values(name))


@pytest.mark.parametrize("bidirectional", [False, True])
def test_lstm_has_as_many_parameters_as_in_torch(probe, bidirectional):
    with torch.device("meta"):
        assert probe.count("lstm", {"bidirectional": bidirectional}) == count(Lstm(bidirectional=bidirectional))


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize(
    ("name", "size", "batch"),
    [
        ("alexnet", 99, 2),
        ("densenet121", 66, 3),
        ("googlenet", 80, 3),
        ("inception_v3", 299, 3),
        ("mnasnet0_5", 65, 4),
        ("mobilenet_v2", 65, 4),
        ("resnet18", 65, 3),
        ("resnext50_32x4d", 65, 3),
        ("shufflenet_v2_x0_5", 65, 4),
        ("squeezenet1_0", 70, 2),
        ("squeezenet1_1", 70, 2),
        ("vgg11_bn", 66, 2),
    ],
)
def test_cnn_computes_as_in_torchvision(probe, name, size, batch, where):
    images = torch.randn(batch, 3, size, size) + torch.randn(batch, 3, 1, 1)
    # Rounding puts a few values on the other side of a ReLU or a pooling, which changes the gradients below by a jump.
    assert_same_network(probe, name, scrambled_cnn(name, images), images, {}, where, gradient_tolerance=5e-2)


@pytest.mark.parametrize("where", PLACES)
def test_vgg_without_norms_computes_as_in_torchvision(probe, where):
    images = torch.randn(2, 3, 32, 32)
    reference = scrambled_cnn("vgg13", images).eval()
    found = probe.run("vgg13", reference.state_dict(), images, config={"num_classes": CLASSES}, **where)
    assert distance(found["logits"], reference(images)) < 1e-4


def test_shufflenet_mixes_the_same_channels_in_both_layouts(probe):
    images = torch.randn(2, 3, 64, 64)
    reference = scrambled_cnn("shufflenet_v2_x0_5", images)
    assert_same_network(probe, "shufflenet_v2_x0_5", reference, images, {}, {"engine": "graph"}, 5e-2)


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("bidirectional", [False, True])
def test_lstm_computes_as_in_torch(probe, bidirectional, where):
    config = SMALL_LSTM | {"bidirectional": bidirectional}
    reference = scramble(Lstm(**config, num_classes=CLASSES))
    assert_same_network(probe, "lstm", reference, 3 * torch.randn(3, 5, 12), config, where)


def small_convnext(depths, hidden_sizes, skipped=0.0):
    stages = map(CNBlockConfig, hidden_sizes, [*hidden_sizes[1:], None], depths)
    model = ConvNeXt(list(stages), skipped, num_classes=CLASSES)
    return scramble(model, small={module for module in model.modules() if isinstance(module, nn.Conv2d)})


@pytest.mark.parametrize("where", PLACES)
def test_convnext_computes_as_in_torchvision(probe, where):
    images = torch.randn(3, 3, 66, 66) + 5 * torch.randn(3, 3, 1, 1)
    assert_same_network(probe, "convnext_base", small_convnext(**SMALL_CONVNEXT), images, SMALL_CONVNEXT, where)


@pytest.mark.parametrize("where", PLACES)
def test_convnext_skips_blocks_for_whole_samples_as_often_as_torchvision(probe, where):
    config = {"depths": [1, 1, 1, 1], "hidden_sizes": [8, 8, 8, 8]}
    reference = small_convnext(**config, skipped=0.5)
    images = torch.randn(1, 3, 32, 32).expand(2000, -1, -1, -1)
    options = {"config": config | {"num_classes": CLASSES}, "training": True, "dropout": True, **where}
    ours = probe.run("convnext_base", reference.state_dict(), images, **options)["logits"]
    with torch.no_grad():
        theirs = reference.train()(images)
    # Three blocks can be skipped, so one image has eight possible outputs.
    outcomes = []
    while left := [x for x in theirs if not outcomes or (torch.stack(outcomes) - x).norm(dim=1).min() > 1e-4][:1]:
        outcomes += left
    assert len(outcomes) == 8
    our_shares, their_shares = (
        ((logits[:, None] - torch.stack(outcomes)).norm(dim=2) < 1e-4).float().mean(0) for logits in (ours, theirs)
    )
    assert float(our_shares.sum()) == pytest.approx(1)
    assert our_shares.tolist() == pytest.approx(their_shares.tolist(), abs=0.06)


def test_convnext_takes_the_shape_and_weights_of_a_transformers_checkpoint(probe, tmp_path):
    config = transformers.ConvNextConfig(**SMALL_CONVNEXT, num_labels=CLASSES, layer_norm_eps=0.1)
    reference = scramble(transformers.ConvNextForImageClassification(config)).eval()
    reference.save_pretrained(tmp_path)
    images = torch.randn(2, 3, 64, 64)
    found = probe.run("convnext_large", tmp_path, images)
    assert found.answer["notes"] == []
    assert distance(found["logits"], reference(images).logits) < 1e-5


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("stated", [{}, {"layer_norm_eps": 0.1, "hidden_act": "gelu_new"}], ids=["usual", "stated"])
def test_vit_computes_as_in_transformers(probe, tmp_path, stated, where):
    shape = SMALL_VIT | {"image_size": 26, "patch_size": 8}
    reference = transformers.ViTForImageClassification(transformers.ViTConfig(**shape, **stated, num_labels=CLASSES))
    scramble(reference, small=set(reference.vit.embeddings.modules())).save_pretrained(tmp_path)
    if not stated:
        (tmp_path / "config.json").unlink()
    options = {"config": {} if stated else shape | {"num_classes": CLASSES}, **where}
    images, labels = torch.randn(3, 3, 26, 26), torch.tensor([0, 3, 6])
    found = probe.run("vit_b_16", tmp_path, images, **options)
    assert found.answer["notes"] == []
    assert distance(found["logits"], reference.eval()(images).logits) < 1e-5

    found = probe.run("vit_b_16", tmp_path, images, labels, training=True, **options)
    expected = reference.train()(images, labels=labels)
    expected.loss.backward()
    assert distance(found["logits"], expected.logits) < 1e-5
    # transformers gives tensors the checkpoint's names only as it saves them.
    reference.save_pretrained(tmp_path, state_dict={key: value.grad for key, value in reference.named_parameters()})
    assert_same_tensors(found.gradients, load_file(tmp_path / "model.safetensors"), 2e-4)


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("vit_b_16", {"image_size": 15}, "image_size 15 is less than patch_size 16"),
        ("vit_b_16", {"hidden_size": 100}, "must be a multiple of num_attention_heads"),
        ("convnext_base", {"depths": [1, 1]}, "depths has 2 values, and needs one for each of the 4 stages"),
    ],
)
def test_an_impossible_shape_is_refused(probe, name, config, message):
    with pytest.raises(ProbeError, match=message):
        probe.count(name, config)


def test_a_checkpoint_of_another_architecture_is_refused(probe, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "deit"}))
    with pytest.raises(ProbeError, match='model_type = "deit"'):
        probe.run("vit_b_16", tmp_path, torch.zeros(1, 3, 224, 224))


@pytest.mark.parametrize(
    ("name", "smallest"),
    [
        ("alexnet", 63),
        ("convnext_base", 32),
        ("densenet121", 29),
        ("googlenet", 15),
        ("inception_v3", 75),
        ("squeezenet1_0", 21),
        ("squeezenet1_1", 17),
        ("vgg11", 32),
    ],
)
def test_an_image_too_small_for_torchvision_is_refused_with_the_smallest_size(tmp_path, name, smallest):
    assert torchvision.models.get_model_weights(name).DEFAULT.meta["min_size"] == (smallest, smallest)
    done = run_model(tmp_path, name, "--no_gpu", "--image_size", smallest - 1)
    assert done.status == 2
    assert "image_size" in done.output
    assert str(smallest) in done.output


def test_inception_says_what_size_it_needs_for_training(tmp_path):
    done = run_model(tmp_path, "inception_v3", "--no_gpu", "--image_size", 298)
    assert done.status != 0
    assert "auxiliary head needs an image_size of at least 299" in done.output


@needs_gpu
@pytest.mark.parametrize(("engine", "label"), [("eager", "fp16"), ("graph", "fp16_graph")])
@pytest.mark.parametrize(
    "name",
    [
        *("alexnet", "densenet121", "googlenet", "inception_v3", "mnasnet0_5", "mobilenet_v2", "resnet18"),
        *("shufflenet_v2_x1_0", "squeezenet1_1", "vgg11", "vgg11_bn", "lstm", "vit_b_16", "convnext_base"),
    ],
)
def test_stays_finite_in_float16_on_a_gpu(tmp_path, name, engine, label):
    steps = ["--batch_size", 4, "--sample_count", 16, "--num_warmup", 6, "--num_steps", 10]
    what = ["--engine", engine, "--precision", "float16", "--model_action", "train", "inference"]
    done = run_model(tmp_path, name, *steps, *what)
    assert done.status == 0, done.output
    assert done.metrics[f"{label}_train_throughput"] > 0
    assert done.metrics[f"{label}_inference_throughput"] > 0
    assert "contiguous chunk of memory" not in done.logs, "cuDNN had to copy the LSTM's weights"
