"""From the formats that have been released to the present one. docs/runs.md lists the differences."""

from typing import Any

RENAMED_IN_3 = {"knee": "huber_delta", "thrift": "threshold_power", "compactness": "distortion_weight"}
ROWS_BEFORE_3 = {"means": (0, 3), "log_scales": (3, 6), "quats": (6, 10), "logits": (10, 11), "harmonics": (11, None)}
MOMENTS_BEFORE_3 = {"values": "values", "first": "exp_avg", "second": "exp_avg_sq"}


def migrated_settings(version: int, settings: dict[str, Any]) -> dict[str, Any]:
    """Settings that a format lacks get the values at which they do nothing."""
    if version < 2:
        settings = {"random_until": 1.0, "knee": 0.0, "cooldown": 0.0, "thrift": 0.0} | settings
    if version < 3:
        settings = {RENAMED_IN_3.get(name, name): value for name, value in settings.items()}
        settings["densify_by"] = {"pull": "gradient", "strain": "absolute"}[settings["densify_by"]]
        settings |= {"antialias": "off", "refine_cameras": "off", "depth_weight": 0.0, "motion": "planes"}
    return settings


def migrated_tensors[Array: Any](version: int, tensors: dict[str, Array]) -> dict[str, Array]:
    if version >= 3:
        return tensors
    migrated = {}
    for name, tensor in tensors.items():
        owner, _, part = name.rpartition(".")
        if part not in MOMENTS_BEFORE_3:
            migrated[name] = tensor
        elif owner != "gaussians":
            migrated[f"{owner}.{MOMENTS_BEFORE_3[part]}"] = tensor
        else:
            parts = {attribute: tensor[:, first:end] for attribute, (first, end) in ROWS_BEFORE_3.items()}
            parts["logits"] = parts["logits"][:, 0]
            parts["harmonics"] = parts["harmonics"].reshape(len(tensor), -1, 3)
            migrated |= {f"gaussians.{attribute}.{MOMENTS_BEFORE_3[part]}": each for attribute, each in parts.items()}
    return migrated
