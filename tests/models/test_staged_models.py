"""DaViT and FocalNet beside timm's and RegNetY beside torchvision's, and these and ConvNeXt under autocast."""

import pytest
import timm
import torch
from oracle import PLACES, ProbeError, assert_same_tensors, distance, needs_gpu
from test_vision import CLASSES, assert_same_network, count, scramble, settle_norms, small_convnext
from timm.models.davit import DaVit
from timm.models.focalnet import FocalNet
from torchvision.models.regnet import BlockParams, RegNet

SMALL = {"depths": [1, 1, 2, 1], "hidden_sizes": [8, 16, 32, 64]}


def small_davit(depths, hidden_sizes, head_size):
    heads = [width // head_size for width in hidden_sizes]
    model = scramble(DaVit(depths=depths, embed_dims=hidden_sizes, num_heads=heads, num_classes=CLASSES))
    for name, parameter in model.named_parameters():
        # Or the softmax of sums over all pixels would saturate, and the filters would double the signal each time.
        if name.endswith(("qkv.weight", "qkv.bias", "cpe1.proj.weight", "cpe2.proj.weight")):
            parameter.data.mul_(0.3)
    return model


def small_focalnet(depths, hidden_sizes, skipped=0.0):
    shape = {"depths": depths, "embed_dim": hidden_sizes[0], "focal_levels": [3] * 4}
    model = scramble(FocalNet(**shape, drop_path_rate=skipped, num_classes=CLASSES))
    for name, parameter in model.named_parameters():
        # A modulation is a product of three of its outputs.
        if name.endswith("modulation.f.weight"):
            parameter.data.mul_(0.4)
    return model


def small_regnet(depths, hidden_sizes, group_width):
    stages = BlockParams(depths, hidden_sizes, [group_width] * 4, [1.0] * 4, [2] * 4, se_ratio=0.25)
    model = scramble(RegNet(stages, CLASSES))
    settle_norms(model, some_images(64))
    return model


NETWORKS = {
    "convnext_large": (small_convnext, SMALL),
    "davit_large": (small_davit, SMALL | {"head_size": 8}),
    "focalnet_base_lrf": (small_focalnet, SMALL),
    "regnet_y_128gf": (small_regnet, SMALL | {"group_width": 8}),
}


def some_images(size, batch=4):
    return torch.randn(batch, 3, size, size) + torch.randn(batch, 3, 1, 1)


@pytest.mark.parametrize(("name", "stated"), [("davit_large", 196_811_752), ("focalnet_base_lrf", 88_749_768)])
def test_has_as_many_parameters_as_in_timm(probe, name, stated):
    with torch.device("meta"):
        assert probe.count(name) == count(timm.create_model(name)) == stated


def test_regnet_has_as_many_parameters_as_in_torchvision(probe):
    stages = BlockParams.from_init_params(depth=27, w_0=456, w_a=160.83, w_m=2.52, group_width=264, se_ratio=0.25)
    with torch.device("meta"):
        assert probe.count("regnet_y_128gf") == count(RegNet(stages)) == 644_812_894


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize(
    ("name", "size", "tolerance"),
    [
        # Whole windows in the first two stages; and then nothing but padding.
        ("davit_large", 56, 2e-4),
        ("davit_large", 66, 2e-4),
        ("focalnet_base_lrf", 66, 2e-4),
        # Rounding puts a few values on the other side of a ReLU.
        ("regnet_y_128gf", 65, 5e-2),
    ],
)
def test_computes_as_the_reference(probe, name, size, tolerance, where):
    build, config = NETWORKS[name]
    assert_same_network(probe, name, build(**config), some_images(size), config, where, tolerance)


@needs_gpu
def test_regnet_computes_as_in_torchvision_at_widths_of_the_full_network(probe):
    config = {"depths": [1, 1, 1, 1], "hidden_sizes": [528, 264, 264, 2904], "group_width": 264}
    where = {"device": "cuda:0", "engine": "graph"}
    assert_same_network(probe, "regnet_y_128gf", small_regnet(**config), some_images(64), config, where, 5e-2)


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("name", NETWORKS)
def test_autocast_only_rounds(probe, name, where):
    build, config = NETWORKS[name]
    given = name, build(**config).state_dict(), some_images(64), torch.tensor([0, 2, 3, 6])
    options = {"config": config | {"num_classes": CLASSES}, "training": True}
    exact = probe.run(*given, **options)
    rounded = probe.run(*given, precision="amp_float16", **options, **where)
    assert 1e-5 < distance(rounded["logits"], exact["logits"]) < 2e-2
    if name == "regnet_y_128gf":
        # A ReLU that rounding flips changes a small tensor's gradient by much, so they are compared as one.
        whole = (torch.cat([run.gradients[key].flatten() for key in exact.gradients]) for run in (rounded, exact))
        assert distance(*whole) < 0.15
    else:
        assert_same_tensors(rounded.gradients, exact.gradients, 0.1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
@pytest.mark.parametrize("name", ["convnext_large", "focalnet_base_lrf"])
def test_both_engines_give_the_same_gradients_when_samples_skip_blocks(probe, name, device):
    build, config = NETWORKS[name]
    given = name, build(**config).state_dict(), some_images(64, batch=9), torch.randint(CLASSES, (9,))
    options = {"config": config | {"num_classes": CLASSES, "drop_path_rate": 0.5}, "training": True, "device": device}
    whole = probe.run(*given, **options)
    plain, fused = (probe.run(*given, dropout=True, engine=engine, **options) for engine in ("eager", "graph"))
    assert distance(plain["logits"], whole["logits"]) > 0.01
    assert distance(fused["logits"], plain["logits"]) < 2e-5
    assert_same_tensors(fused.gradients, plain.gradients, 2e-4)


def test_focalnet_skips_branches_as_often_as_timm(probe):
    config = SMALL | {"depths": [1, 1, 1, 1]}
    reference = small_focalnet(**config, skipped=0.3)
    images = torch.randn(1, 3, 32, 32).expand(2000, -1, -1, -1)
    options = {"config": config | {"num_classes": CLASSES, "drop_path_rate": 0.3}, "training": True, "dropout": True}
    ours = probe.run("focalnet_base_lrf", reference.state_dict(), images, **options)["logits"]
    with torch.no_grad():
        theirs = reference.train()(images)
    commonest = theirs.mode(0).values
    shares = [float(((logits - commonest).norm(dim=1) < 1e-4).float().mean()) for logits in (ours, theirs)]
    assert shares == pytest.approx([(0.9 * 0.8 * 0.7) ** 2] * 2, abs=0.04)


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("davit_large", {"head_size": 80}, r"hidden_sizes \(192\) must be multiples of head_size \(80\)"),
        ("regnet_y_128gf", {"group_width": 100}, r"hidden_sizes \(528\) must be multiples of group_width \(100\)"),
        ("focalnet_base_lrf", {"hidden_sizes": [8]}, "hidden_sizes has 1 value, and needs one for each of the 4"),
    ],
)
def test_an_impossible_shape_is_refused(probe, name, config, message):
    with pytest.raises(ProbeError, match=message):
        probe.count(name, config)
