"""The peers on a GPU: gsplat as its own example trainer drives it, Faster-GS, and the motion field in plain PyTorch.

All are given our fused loss, so that no ratio is won on SSIM.
"""

import inspect
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count

import gsplat
import torch
from gsplat.cuda import _torch_impl as plain

from hexsplat.core.kernels import loss_terms
from hexsplat.core.methods.motion import PARTNERS, SLACK
from hexsplat.core.splats.splats import Splats
from tests.reference import planes as twin
from tests.reference.raster import carry

RATES = {"means": 1.6e-4, "scales": 5e-3, "quats": 1e-3, "opacities": 5e-2, "sh0": 2.5e-3, "shN": 2.5e-3 / 20}
WHITE = (1.0, 1.0, 1.0)
SIGNATURE = inspect.signature(gsplat.rasterization)


def parts_of(splats, device):
    """Copies, in the order of RATES."""
    colour, higher = splats.harmonics[:, :1], splats.harmonics[:, 1:]
    parts = (splats.means, splats.log_scales, splats.quats, splats.logits, colour, higher)
    return [each.to(device).clone(memory_format=torch.contiguous_format) for each in parts]


class Peer:
    def __init__(self, kernels, extent, splats):
        self.kernels, self._extent, self._degree = kernels, extent, splats.degree
        self._cameras, self._terms = {}, {}

    def gradient(self, image, photo):
        if photo.shape not in self._terms:
            self._terms[photo.shape] = self.kernels.floats(loss_terms(photo, WHITE, 0.2))
        return self.kernels.compare(image.detach().contiguous(), photo, self._terms[photo.shape])[1]


class FasterGs(Peer):
    """Hahlbohm et al. 2026: the back end of its branch main for frames, and that of FasterGSFused for steps."""

    draws, steps = (bool(find_spec(f"FasterGS{branch}CudaBackend")) for branch in ("", "Fused"))

    def __init__(self, kernels, extent, splats):
        super().__init__(kernels, extent, splats)
        self._parts, self._moments, self._steps = parts_of(splats, kernels.device), None, count(10_000)
        self._parts[3] = self._parts[3][:, None]

    def _settings(self, camera):
        if camera not in self._cameras:
            floats, lens = self.kernels.floats, (camera.fx, camera.fy, camera.cx, camera.cy)
            pose = floats(camera.world_from_camera).inverse().contiguous(), floats(camera.eye), floats(WHITE)
            size = camera.width, camera.height
            self._cameras[camera] = (*pose, (self._degree + 1) ** 2, *size, *lens, self._extent.near(camera), 1e10)
        return self._cameras[camera]

    def drawer(self, camera):
        backend = import_module("FasterGSCudaBackend.torch_bindings")
        return partial(backend.rasterize, *self._parts, backend.RasterizerSettings(*self._settings(camera), False), True)

    def step(self, camera, photo):
        backend = import_module("FasterGSFusedCudaBackend.torch_bindings")
        if not self._moments:
            self._moments = [each.new_zeros(*each.shape, 2) for each in self._parts]
            self._dummy = self._parts[0].new_zeros(1).requires_grad_()
        settings = backend.RasterizerSettings(*self._settings(camera), 1e-5 * self._extent.scale, next(self._steps))
        image, _ = backend.diff_rasterize(self._dummy, *self._parts, torch.empty(0), settings, *self._moments)
        image.backward(self.gradient(image, photo))


class Gsplat(Peer):
    def __init__(self, kernels, extent, splats, packed):
        super().__init__(kernels, extent, splats)
        self._packed = packed
        self.parameters = torch.nn.ParameterDict(zip(RATES, parts_of(splats, kernels.device), strict=True))
        self.optimizers = {
            name: torch.optim.Adam(
                [self.parameters[name]], rate * (extent.scale if name == "means" else 1), eps=1e-15, fused=True
            )
            for name, rate in RATES.items()
        }

    def _rasterization(self, camera, degree, values):
        """With the values activated, ready to be called."""
        if camera not in self._cameras:
            lens = [[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]
            self._cameras[camera] = self.kernels.floats([camera.world_from_camera]).inverse(), self.kernels.floats([lens])
        return partial(
            gsplat.rasterization,
            values["means"],
            values["quats"],
            values["scales"].exp(),
            values["opacities"].sigmoid(),
            torch.cat([values["sh0"], values["shN"]], 1),
            *self._cameras[camera],
            camera.width,
            camera.height,
            near_plane=self._extent.near(camera),
            sh_degree=min(degree, self._degree),
            packed=self._packed,
        )

    @staticmethod
    def _over_white(colours, alphas, info):
        return (colours + (1 - alphas))[0].permute(2, 0, 1), info

    def render(self, camera, degree=3, values=None):
        """[3, H, W] over white, and what a strategy needs."""
        return self._over_white(*self._rasterization(camera, degree, values or self.parameters)())

    def drawer(self, camera):
        """A viewer would activate the values once."""
        rasterization = self._rasterization(camera, 3, self.parameters)
        return lambda: self._over_white(*rasterization())[0]

    def adam_step(self):
        for optimizer in self.optimizers.values():
            optimizer.step()
            optimizer.zero_grad()

    def step(self, camera, photo):
        image, _ = self.render(camera)
        image.backward(self.gradient(image, photo))
        self.adam_step()

    def train(self, frames, steps):
        """With the default strategy. A shorter run than its 30,000 steps has its schedule scaled."""
        marks = {"refine_start_iter": 500, "refine_stop_iter": 15_000, "reset_every": 3000, "refine_every": 100}
        strategy = gsplat.DefaultStrategy(**{name: max(mark * steps // 30_000, 1) for name, mark in marks.items()})
        strategy.check_sanity(self.parameters, self.optimizers)
        held = (self.parameters, self.optimizers, strategy.initialize_state(self._extent.scale))
        decay = torch.optim.lr_scheduler.ExponentialLR(self.optimizers["means"], 0.01 ** (1 / steps))
        order = torch.cat([torch.randperm(len(frames)) for _ in range(steps // len(frames) + 1)]).tolist()
        for step in range(steps):
            image, info = self.render(frames.cameras[order[step]], 30 * step // steps)
            strategy.step_pre_backward(*held, step, info)
            image.backward(self.gradient(image, frames.shot(order[step])[1]))
            self.adam_step()
            decay.step()
            strategy.step_post_backward(*held, step, info, packed=self._packed)

    def splats(self):
        values = {name: each.detach() for name, each in self.parameters.items()}
        harmonics = torch.cat([values["sh0"], values["shN"]], 1)
        return Splats(values["means"], values["scales"], values["quats"], values["opacities"], harmonics)


class PlainMotion:
    """A trained `Hexsplat`'s step by grid_sample, autograd and torch.optim.Adam."""

    def __init__(self, model, packed):
        self._ours, gaussians = model.motion, model.gaussians
        self._peer, motion = Gsplat(gaussians.kernels, model.extent, gaussians.contents(0), packed), model.motion
        cells = (plane.of(motion._cells.values).permute(2, 0, 1) for plane in motion._planes.planes)
        self._planes = [each.clone(memory_format=torch.contiguous_format).requires_grad_() for each in cells]
        self._layers = [
            [each.clone().requires_grad_() for each in layer] for layer in motion._decoder.layers(motion._network.values)
        ]
        self._peer.optimizers["motion"] = torch.optim.Adam([*self._planes, *sum(self._layers, [])], 1e-4, fused=True)  # noqa: RUF017
        self._steps = count()

    def render(self, camera, time):
        """The picture, and the cost of the motion."""
        ours, rest, planes = self._ours, self._peer.parameters, [plane.permute(1, 2, 0) for plane in self._planes]
        hidden = twin.read(planes, torch.nn.functional.pad(ours._points[:, :3], (0, 1), value=time))
        for number, (weights, bias) in enumerate(self._layers):
            hidden = torch.addmm(bias, hidden.relu() if number else hidden, weights)
        nodes, length = ours._rest + hidden * ours._gain, len(rest["means"])
        deformations = (nodes[ours._links[:length]] * ours._weights[:length, :, None]).sum(1)
        (w, axis), (own_w, own_axis) = deformations[:, 3:7].split([1, 3], 1), rest["quats"].split([1, 3], 1)
        turned = [
            (1 + w) * own_w - (axis * own_axis).sum(1, keepdim=True),
            (1 + w) * own_axis + own_w * axis + axis.cross(own_axis, 1),
        ]
        values = {
            "means": carry(deformations, rest["means"])[0],
            "quats": torch.cat(turned, 1),
            "scales": rest["scales"] + deformations[:, 7:8],
            "opacities": rest["opacities"] + deformations[:, 8],
            "sh0": rest["sh0"] + deformations[:, None, 9:12],
            "shN": rest["shN"],
        }
        settings, scale, partners = ours._settings, ours._extent.scale, ours._partners[next(self._steps) % PARTNERS]
        cost = twin.rigidity(nodes, nodes[partners], settings.rigidity / (scale * len(nodes)), SLACK * scale)
        return self._peer.render(camera, values=values)[0], cost + twin.smoothness(
            planes, settings.space_smoothness, settings.time_smoothness
        )

    def step(self, camera, photo, time):
        image, cost = self.render(camera, time)
        torch.autograd.backward([image, cost], [self._peer.gradient(image, photo), None])
        self._peer.adam_step()


def rasterization_without_cuda(*arguments, **options):
    """For rehearsals: gsplat's own PyTorch projection and harmonics, blended with every Gaussian at every pixel."""
    given = SIGNATURE.bind(*arguments, **options).arguments
    means, width, height = given["means"], given["width"], given["height"]
    covariances, _ = plain._quat_scale_to_covar_preci(given["quats"], given["scales"], compute_preci=False)
    radii, centres, depths, conics, _ = plain._fully_fused_projection(
        means, covariances, given["viewmats"], given["Ks"], width, height, near_plane=given["near_plane"]
    )
    directions = means - given["viewmats"].inverse()[0, :3, 3]
    colours = (plain._spherical_harmonics(given["sh_degree"], directions, given["colors"]) + 0.5).clamp_min(0)
    info = {"width": width, "height": height, "n_cameras": 1, "radii": radii, "means2d": centres, "gaussian_ids": None}
    if given["packed"]:
        info |= {"radii": radii[0], "means2d": (centres := centres[0]), "gaussian_ids": torch.arange(len(means))}
    pixels = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1) + 0.5
    (dx, dy), (a, b, c), order = (pixels[:, :, None] - centres).unbind(-1), conics[0].T, depths[0].argsort()
    alphas = (given["opacities"] * (-0.5 * (a * dx * dx + c * dy * dy) - b * dx * dy).exp()).clamp(max=0.999)
    alphas = (alphas * (alphas >= 1 / 255) * (depths > given["near_plane"]))[..., order]
    weights = alphas * (1 - alphas).cumprod(-1) / (1 - alphas)
    return (weights @ colours[order])[None], weights.sum(-1)[None, ..., None], info
