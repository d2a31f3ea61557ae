import torch
from torch.nn.functional import conv2d


def composite(photo, background, dtype=torch.float64):
    rgba = photo.permute(2, 0, 1).to(dtype) / 255
    return rgba[:3] * rgba[3] + rgba.new_tensor(background)[:, None, None] * (1 - rgba[3])


def ssim(x, y):
    taps = torch.exp(-((torch.arange(11, dtype=x.dtype) - 5) ** 2) / (2 * 1.5**2))
    taps = taps / taps.sum()

    def blur(image):
        across = conv2d(image[None], taps.expand(3, 1, 1, 11), padding=(0, 5), groups=3)
        return conv2d(across, taps[:, None].expand(3, 1, 11, 1), padding=(5, 0), groups=3)

    mx, my = blur(x), blur(y)
    vx, vy, covariance = blur(x * x) - mx * mx, blur(y * y) - my * my, blur(x * y) - mx * my
    return ((2 * mx * my + 1e-4) * (2 * covariance + 9e-4) / ((mx * mx + my * my + 1e-4) * (vx + vy + 9e-4))).mean()
