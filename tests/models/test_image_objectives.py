"""StarGAN and Super SloMo, beside plain PyTorch written from their descriptions."""

import itertools

import pytest
import torch
from oracle import PLACES, ProbeError, assert_same_tensors, distance
from test_vision import count, scramble
from torch import nn
from torch.nn import functional
from torchvision.models import vgg

LABELS = 5
SMALL = {
    "stargan": {"image_size": 32, "hidden_size": 8, "num_hidden_layers": 2, "discriminator_layers": 3},
    "super-slomo": {"image_size": 64, "hidden_size": 4},
}
EVERY_PLACE = [*PLACES, pytest.param({"device": "cpu", "engine": "graph"}, id="cpu-graph")]


class Normed(nn.Module):
    def __init__(self, kind, inputs, outputs, kernel, stride=1):
        super().__init__()
        self.conv = kind(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norm = nn.InstanceNorm2d(outputs, affine=True, track_running_stats=True)

    def forward(self, x):
        return self.norm(self.conv(x))


class Generator(nn.Module):
    def __init__(self, width, blocks):
        super().__init__()
        self.entry = Normed(nn.Conv2d, 3 + LABELS, width, 7)
        self.down = nn.ModuleList(Normed(nn.Conv2d, n * width, 2 * n * width, 4, 2) for n in (1, 2))
        self.blocks = nn.ModuleList(
            nn.ModuleList(Normed(nn.Conv2d, 4 * width, 4 * width, 3) for _ in range(2)) for _ in range(blocks)
        )
        self.up = nn.ModuleList(Normed(nn.ConvTranspose2d, 2 * n * width, n * width, 4, 2) for n in (2, 1))
        self.exit = nn.Conv2d(width, 3, 7, padding=3, bias=False)

    def forward(self, images, labels):
        x = torch.cat([images, labels[:, :, None, None].expand(-1, -1, *images.shape[2:])], 1)
        for layer in [self.entry, *self.down]:
            x = layer(x).relu()
        for first, second in self.blocks:
            x = x + second(first(x).relu())
        for layer in self.up:
            x = layer(x).relu()
        return self.exit(x).tanh()


class Discriminator(nn.Module):
    def __init__(self, size, width, depth):
        super().__init__()
        widths = [3, *(width * 2**level for level in range(depth))]
        self.down = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1) for pair in itertools.pairwise(widths))
        self.critic = nn.Conv2d(widths[-1], 1, 3, padding=1, bias=False)
        self.labeller = nn.Conv2d(widths[-1], LABELS, size // 2**depth, bias=False)

    def forward(self, x):
        for layer in self.down:
            x = functional.leaky_relu(layer(x), 0.01)
        return self.critic(x), self.labeller(x).flatten(1)


def label_loss(logits, labels):
    return functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum") / len(labels)


class StarGan(nn.Module):
    def __init__(self, image_size=512, hidden_size=64, num_hidden_layers=6, discriminator_layers=6):
        super().__init__()
        self.generator = Generator(hidden_size, num_hidden_layers)
        self.discriminator = Discriminator(image_size, hidden_size, discriminator_layers)

    def discriminator_loss(self, real, labels, targets, shares):
        fake = self.generator(real, targets).detach()
        real_scores, logits = self.discriminator(real)
        mixed = (shares * real + (1 - shares) * fake).requires_grad_()
        [gradient] = torch.autograd.grad(self.discriminator(mixed)[0].sum(), mixed, create_graph=True)
        penalty = (gradient.flatten(1).norm(dim=1) - 1).square().mean()
        return self.discriminator(fake)[0].mean() - real_scores.mean() + label_loss(logits, labels) + 10 * penalty

    def generator_loss(self, real, labels, targets, _):
        fake = self.generator(real, targets)
        scores, logits = self.discriminator(fake)
        return -scores.mean() + label_loss(logits, targets) + 10 * (self.generator(fake, labels) - real).abs().mean()


class LeakyConv(nn.Conv2d):
    def __init__(self, inputs, outputs, kernel=3):
        super().__init__(inputs, outputs, kernel, padding="same")

    def forward(self, x):
        return functional.leaky_relu(super().forward(x), 0.1)


class UNet(nn.Module):
    def __init__(self, inputs, outputs, width):
        super().__init__()
        widths = [width * n for n in (1, 2, 4, 8, 16, 16)]
        self.down = nn.ModuleList(
            nn.Sequential(LeakyConv(before, own, kernel), LeakyConv(own, own, kernel))
            for before, own, kernel in zip([inputs, *widths[:-1]], widths, (7, 5, 3, 3, 3, 3), strict=True)
        )
        self.up = nn.ModuleList(
            nn.ModuleList([LeakyConv(below, own), LeakyConv(2 * own, own)]) for own, below in itertools.pairwise(widths)
        )
        self.exit = LeakyConv(width, outputs)

    def level(self, number, x):
        x = self.down[number](x)
        if number == len(self.up):
            return x
        below = functional.interpolate(
            self.level(number + 1, functional.avg_pool2d(x, 2)), scale_factor=2, mode="bilinear"
        )
        before, after = self.up[number]
        return after(torch.cat([before(below), x], 1))

    def forward(self, *parts):
        return self.exit(self.level(0, torch.cat(parts, 1)))


def warp(frames, flow):
    size = frames.shape[-1]
    rows, columns = torch.meshgrid(torch.arange(size), torch.arange(size), indexing="ij")
    places = torch.stack([columns + flow[:, 0], rows + flow[:, 1]], 3)
    return functional.grid_sample(frames, 2 * places / (size - 1) - 1, align_corners=True)


class SuperSloMo(nn.Module):
    def __init__(self, hidden_size=32, **_):
        super().__init__()
        self.flow = UNet(6, 4, hidden_size)
        self.refinement = UNet(20, 5, hidden_size)
        widths = [entry if entry == "M" else entry * hidden_size // 32 for entry in vgg.cfgs["D"]]
        self.vgg = vgg.make_layers(widths)[:22].requires_grad_(False)

    def forward(self, i0, it, i1, t):
        """The interpolated frames and the loss."""
        f01, f10 = self.flow(i0, i1).split(2, 1)
        ft0 = -t * (1 - t) * f01 + t**2 * f10
        ft1 = (1 - t) ** 2 * f01 - t * (1 - t) * f10
        d0, d1, v = self.refinement(i0, i1, f01, f10, ft1, ft0, warp(i1, ft1), warp(i0, ft0)).split(2, 1)
        w0, w1 = (1 - t) * v.sigmoid(), t * (1 - v.sigmoid())
        frames = (w0 * warp(i0, ft0 + d0) + w1 * warp(i1, ft1 + d1)) / (w0 + w1)
        warps = [(i0, ft0, it), (i1, ft1, it), (i0, f10, i1), (i1, f01, i0)]
        loss = 204 * functional.l1_loss(frames, it)
        loss += 102 * sum(functional.l1_loss(warp(source, flow), wanted) for source, flow, wanted in warps)
        loss += 0.005 * functional.mse_loss(self.vgg(frames), self.vgg(it))
        return frames, loss + sum(flow.diff(dim=side).abs().mean() for flow in (f01, f10) for side in (2, 3))


def assert_same_phase(found, model, loss, trains=""):
    model.zero_grad()
    loss.backward()
    assert found.answer["notes"] == []
    assert distance(found["loss"], loss) < 2e-5
    gradients = {name: p.grad for name, p in model.named_parameters() if name.startswith(trains) and p.requires_grad}
    # Rounding puts a few values on the other side of a kink, which changes the gradients below by a jump.
    assert_same_tensors(found.gradients, gradients, 2e-2)


def test_they_have_milabenchs_parameter_counts(probe):
    with torch.device("meta"):
        gan, slomo = StarGan(), SuperSloMo()
    assert (count(gan.generator), count(gan.discriminator)) == (8_430_528, 45_376_448)
    assert probe.count("stargan") == count(gan)
    assert probe.count("super-slomo") == count(slomo) - count(slomo.vgg) == 39_610_473


@pytest.mark.parametrize("where", EVERY_PLACE)
def test_stargan_has_the_references_losses_and_gradients(probe, where):
    model = scramble(StarGan(**SMALL["stargan"]))
    # So that the penalty, which grows with its square, does not drown the other terms.
    model.discriminator.critic.weight.data.mul_(0.2)
    batch = [torch.rand(3, 3, 32, 32) * 2 - 1, *torch.randint(2, (2, 3, LABELS)).float(), torch.rand(3, 1, 1, 1)]
    first, second = probe.assess("stargan", model.state_dict(), batch, config=SMALL["stargan"], **where)
    assert first.answer["phases"] == [{"trains": "discriminator.", "period": 1}, {"trains": "generator.", "period": 5}]
    assert_same_phase(first, model, model.discriminator_loss(*batch), "discriminator.")
    assert_same_phase(second, model, model.generator_loss(*batch), "generator.")


@pytest.mark.parametrize("where", EVERY_PLACE)
def test_super_slomo_has_the_references_frames_loss_and_gradients(probe, where):
    model = scramble(SuperSloMo(**SMALL["super-slomo"]))
    # So that the features' small share of the loss counts.
    model.vgg[-1].weight.mul_(300)
    frames = [functional.interpolate(torch.randn(2, 3, 16, 16), 64, mode="bicubic") for _ in range(3)]
    batch = [*frames, torch.tensor([1 / 8, 5 / 8]).view(2, 1, 1, 1)]
    [found] = probe.assess("super-slomo", model.state_dict(), batch, config=SMALL["super-slomo"], **where)
    interpolated, loss = model(*batch)
    assert distance(found.outputs[0], interpolated) < 1e-4
    assert_same_phase(found, model, loss)


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("name", SMALL)
def test_random_weights_and_data_give_every_parameter_a_finite_gradient(probe, name, where):
    phases = probe.assess(name, None, 2, config=SMALL[name], **where)
    gradients = [gradient for phase in phases for gradient in phase.gradients.values()]
    assert all(phase["loss"].isfinite() for phase in phases)
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)
    assert sum(gradient.numel() for gradient in gradients) == phases[0].answer["parameters"]


def test_super_slomo_draws_each_of_the_seven_times_between_two_frames(probe):
    [found] = probe.assess("super-slomo", None, 64, config={"image_size": 32, "hidden_size": 1})
    assert (8 * found.batch[3]).unique().tolist() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(("name", "multiple"), [("stargan", 64), ("super-slomo", 32)])
def test_a_size_that_cannot_be_halved_often_enough_is_refused(probe, name, multiple):
    with pytest.raises(ProbeError, match=rf"image_size \(100\) must be a multiple of {multiple}"):
        probe.count(name, {"image_size": 100})
