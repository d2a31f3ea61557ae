"""Every Gaussian against every pixel, by the textbook."""

import math

import torch


def rotation(quats):
    w, x, y, z = (quats / quats.norm(dim=-1, keepdim=True)).unbind(-1)
    return torch.stack(
        [
            torch.stack([1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)], -1),
            torch.stack([2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)], -1),
            torch.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], -1),
        ],
        -2,
    )


def harmonics(directions):
    """From the associated Legendre functions, with the Condon-Shortley sign."""
    x, y, z = directions.unbind(-1)
    legendre = [  # each over sin(theta)^m
        [1 + 0 * z],
        [z, -1],
        [(3 * z**2 - 1) / 2, -3 * z, 3],
        [(5 * z**3 - 3 * z) / 2, -1.5 * (5 * z**2 - 1), 15 * z, -15],
    ]
    columns = []
    for band in range(4):
        for m in range(-band, band + 1):
            norm = math.sqrt((2 * band + 1) / (4 * math.pi) * math.factorial(band - abs(m)) / math.factorial(band + abs(m)))
            around = torch.complex(x, y) ** abs(m)
            wave = 1 if m == 0 else math.sqrt(2) * (around.real if m > 0 else around.imag)
            columns.append(norm * legendre[band][abs(m)] * wave)
    return torch.stack(columns, -1)


def carry(deformations, points):
    turn = rotation(deformations[:, 3:7] + deformations.new_tensor([1, 0, 0, 0]))
    pivot = deformations[:, 12:15].detach()
    return pivot + deformations[:, :3] + (turn @ (points - pivot)[..., None])[..., 0], turn


def render(
    rows,
    camera,
    background,
    near,
    deformations=None,
    degree=3,
    world_from_camera=None,
    antialias=False,
    notes=None,
    lives=None,
    time=0.0,
):
    """[5, H, W] from rows [N, values]: mean, log scales, quaternion, logit, harmonics.

    `notes` gets the centres, the conics, and for each Gaussian in front its ln(alpha) and its weights at every pixel.
    """
    means, scales, axes, logits = rows[:, :3], rows[:, 3:6].exp(), rotation(rows[:, 6:10]), rows[:, 10]
    coefficients = rows[:, 11:].unflatten(1, (-1, 3))[:, : (degree + 1) ** 2]
    if deformations is not None:
        means, turn = carry(deformations, means)
        axes, scales, logits = turn @ axes, scales * deformations[:, 7:8].exp(), logits + deformations[:, 8]
        coefficients = torch.cat([coefficients[:, :1] + deformations[:, None, 9:12], coefficients[:, 1:]], 1)
    if lives is not None:
        means = means + (time - lives[:, :1]) * lives[:, 2:]
    pose = rows.new_tensor(camera.world_from_camera) if world_from_camera is None else world_from_camera
    local = (means - pose[:3, 3]) @ pose[:3, :3]
    focal, principal = rows.new_tensor([camera.fx, camera.fy]), rows.new_tensor([camera.cx, camera.cy])
    size, depths = rows.new_tensor([camera.width, camera.height]), local[:, 2]
    centres = local[:, :2] / depths[:, None] * focal + principal
    lean = centres.clamp(-0.15 * size, 1.15 * size) - principal
    centres = centres.clone()  # from here on it only places a footprint, and does not shape it
    jacobian = torch.cat([focal.diag().expand(len(rows), 2, 2), -lean[..., None]], 2) / depths[:, None, None]
    spread = jacobian @ pose[:3, :3].T @ axes * scales[:, None]
    conics = (spread @ spread.mT + 0.3 * torch.eye(2)).inverse()
    log_opacities = torch.nn.functional.logsigmoid(logits)
    if lives is not None:
        log_opacities = log_opacities - ((time - lives[:, 0]) / lives[:, 1].exp()) ** 4 / 2
    if antialias:
        log_opacities = log_opacities + 0.5 * ((spread @ spread.mT).det() * conics.det()).log()
    directions = torch.nn.functional.normalize(means - pose[:3, 3])
    colours = (0.5 + (harmonics(directions)[:, : coefficients.shape[1], None] * coefficients).sum(1)).clamp_min(0)

    pixels = torch.stack(torch.meshgrid(torch.arange(camera.width), torch.arange(camera.height), indexing="xy"), -1) + 0.5
    transmittance, gathered = rows.new_ones(camera.height, camera.width), rows.new_zeros(4, camera.height, camera.width)
    for i in depths.argsort(stable=True):
        if depths[i] > near:
            offsets = pixels - centres[i]
            power = log_opacities[i] - 0.5 * ((offsets @ conics[i]) * offsets).sum(-1)
            alpha = (power - (power - math.log(0.99)).clamp_min(0).detach()).exp()
            alpha = alpha * ((alpha >= 1 / 255) & (transmittance > 1e-4))
            if notes is not None:
                notes |= {"centres": centres, "conics": conics, int(i): (power, alpha * transmittance)}
            gathered = gathered + torch.cat([colours[i], depths[i, None]])[:, None, None] * alpha * transmittance
            transmittance = transmittance * (1 - alpha)
    return torch.cat(
        [gathered[:3] + transmittance * rows.new_tensor(background)[:, None, None], 1 - transmittance[None], gathered[3:]]
    )


def statistics(rows, camera, background, near, d_colour):
    """[N, 3] the view-space gradient, the absolute one and the contribution, under the loss Σ colour × `d_colour`."""
    loss = (render(rows, camera, background, near, notes=(notes := {}))[:3] * d_colour).sum()
    half = rows.new_tensor([camera.width, camera.height]) / 2
    d_centres = torch.autograd.grad(loss, notes["centres"], retain_graph=True)[0]
    result = []
    for i in range(len(rows)):
        log_alphas, weights = notes[i]
        absolute = torch.autograd.grad(loss, log_alphas, retain_graph=True)[0].abs().sum()
        per_radius = (notes["conics"][i].trace() * half.prod()).sqrt()
        result.append(torch.stack([(d_centres[i] * half).norm(), absolute * per_radius, weights.mean()]))
    return torch.stack(result).detach()
