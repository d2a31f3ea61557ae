"""Every training setting, declared once: the declaration gives the flag, its help, its range and the saved value.

Schedules are fractions of the run, and lengths are shares of the scene's scale.
"""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from math import inf
from numbers import Integral, Real
from typing import Any, Self, get_args

from .errors import UserError

MOST_GAUSSIANS = 30_000_000  # kernels index their values with 32 bits
FEWEST_TIME_CELLS = 64
FEWEST_TRACKED = 30  # views; a tracker gives more, and fewer would bend to fit the model
USUAL_VIEWS, USUAL_INSTANTS = 2025, 300  # the most that a preset's steps are enough for, with lives
USUAL_CAMERAS = 100
INSTANTS_A_PIXEL = 75  # for which the cap of such a run allows one more Gaussian
FEWEST_CAP = 100_000
DEVICES = ("auto", "cpu", "cuda")
BACKGROUNDS = {"white": (1.0, 1.0, 1.0), "black": (0.0, 0.0, 0.0)}


def setting(default: Any, about: str, low: float = 0, high: float = inf, **more: Any) -> Any:
    """`choices` lists the words allowed; `fixed=True` marks what cannot change once a run has begun."""
    return field(default=default, metadata={"about": about, "low": low, "high": high, **more})


@dataclass(frozen=True)
class RunSettings:
    """the run"""

    method: str = setting(
        "auto",
        "gaussians for a still scene, hexsplat for one that moves, hexplane for a radiance field",
        choices=("auto", "gaussians", "hexplane", "hexsplat"),
        fixed=True,
    )
    preset: str = setting(
        "default",
        "5,000, 15,000 or 45,000 steps, or the paper's recipe",
        choices=("fast", "default", "best", "paper"),
        fixed=True,
    )
    steps: int | None = setting(15_000, "length of the run", 1)
    seconds: float | None = setting(None, "length of the run in seconds, in place of steps", 0.01)
    downscale: int = setting(1, "divide the photos' width and height by this", 1, fixed=True)
    background: str = setting("white", "what shows through transparency", choices=tuple(BACKGROUNDS), fixed=True)
    random_background: bool = setting(True, "train over changing colours, which exposes haze and holes")
    exposure: str = setting(
        "auto", "learn a gain for each camera or photo; auto is for fixed cameras only", choices=("auto", "on", "off")
    )
    triangulate: bool = setting(True, "find points in opaque photos if the scene has none, and guess more", fixed=True)
    holdout: int | None = setting(None, "every Nth view by name is a test view, if the scene names none", 2, fixed=True)
    exclude: tuple[str, ...] = setting((), "leave out the views whose names match; may be repeated", text=True, fixed=True)
    seed: int = setting(0, "of all random choices", 0, 2**63, fixed=True)
    save_every: float = setting(60.0, "seconds between saves", 0.1)
    cache_gb: float | None = setting(None, "memory for photos, from the next start; by default half of what is free", 1e-6)
    store_gb: float = setting(200.0, "disk that the photos which do not fit there may take, with those of other runs")


@dataclass(frozen=True)
class GaussianSettings:
    """the Gaussians"""

    antialias: str = setting("on", "stay right when drawn smaller than the photos", choices=("on", "off"), fixed=True)
    refine_cameras: str = setting(
        "auto", "correct the cameras' poses; auto is for those that no solver has adjusted", choices=("auto", "on", "off")
    )
    camera_rate: float = setting(2.5e-3, "first learning rate of their turns, in radians", 0, 1)
    depth_weight: float = setting(0.1, "first weight of depth maps and, if the views are few, of the solver's points")
    sh_degree: int = setting(3, "highest degree of the spherical harmonics", 0, 3, fixed=True)
    band_every: float = setting(0.05, "fraction of the run between one more degree and the next", 0, 1)
    harmonics_every: int = setting(4, "steps between updates of the higher harmonics", 1)
    random_points: int = setting(10_000, "how many to start from if the scene has no points", 1, 10**7, fixed=True)
    carve: bool = setting(True, "place random points only where the photos are opaque", fixed=True)
    quarter_size_until: float = setting(0.1, "fraction of the run trained at a quarter of the image size", 0, 1)
    half_size_until: float = setting(0.35, "fraction of the run trained at no more than half the size", 0, 1)
    random_until: float = setting(0.7, "fraction of the run after which the background stops changing", 0, 1)
    ssim_weight: float = setting(0.25, "share of 1 - SSIM in the loss; the rest is L1", 0, 1)
    huber_delta: float = setting(0.05, "error below which L1 is rounded to a parabola", 0, 1)
    dense_adam: bool = setting(False, "also step the Gaussians that a view does not show")
    position_rate: float = setting(2e-4, "first learning rate of positions, times the scene's scale", 0, 1)
    position_decay: float = setting(0.1, "last position rate over the first, before the cooldown", 1e-6, 1)
    scale_rate: float = setting(0.01, "learning rate of log scales", 0, 1)
    rotation_rate: float = setting(5e-3, "learning rate of quaternions", 0, 1)
    opacity_rate: float = setting(0.035, "learning rate of opacity logits", 0, 1)
    colour_rate: float = setting(0.01, "learning rate of the first harmonic", 0, 1)
    harmonics_rate: float = setting(1e-3, "learning rate of the higher harmonics", 0, 1)
    rate_decay: float = setting(0.7, "the same for all but positions", 1e-6, 1)
    cooldown: float = setting(0.45, "last fraction of the run, in which every rate also falls to almost nothing", 0, 1)


@dataclass(frozen=True)
class DensitySettings:
    """adding and removing Gaussians"""

    max_gaussians: int | None = setting(None, "most Gaussians; by default what free memory allows", 1, MOST_GAUSSIANS)
    densify_from: float = setting(0.02, "fraction of the run before any are added", 0, 1)
    densify_until: float = setting(0.6, "fraction of the run after which none are added", 0, 1)
    densify_every: float = setting(0.015, "fraction of the run between rounds", 1e-5, 1)
    densify_by: str = setting(
        "absolute",
        "the view-space gradient, or its absolute sum over pixels, in which nothing cancels",
        choices=("absolute", "gradient"),
    )
    densify_above: float = setting(4e-4, "mean of that gradient above which one is cloned or split")
    threshold_power: float = setting(
        0.5, "power by which that rises under 15,000 steps or 800 pixels, and falls in longer runs", 0, 2
    )
    max_growth: float = setting(0.35, "most that one round adds, as a share of the count")
    split_above: float = setting(0.002, "size above which one is split, not cloned")
    prune_opacity: float = setting(0.005, "opacity below which one is removed", 0, 1)
    prune_size: float = setting(1.0, "size above which one is removed, from the first opacity reset on")
    prune_cover: float = setting(0.3, "pixels that one must contribute to some view to stay")
    reset_every: float = setting(1.0, "fraction of the run between opacity resets; 1 is never", 1e-5, 1)
    reset_to: float = setting(0.1, "opacity that a reset lowers all others to", 1e-4, 0.9999)

    @property
    def cap(self) -> int:
        return self.max_gaussians or MOST_GAUSSIANS


@dataclass(frozen=True)
class MotionSettings:
    """motion (hexsplat)"""

    motion: str = setting(
        "auto",
        "a HexPlane moves every Gaussian, or some live for a while; auto is lives for a rig or a video",
        choices=("auto", "planes", "lives"),
        fixed=True,
    )
    birth_rate: float = setting(0.03, "learning rate of the times of birth, in instants", 0, 10)
    duration_rate: float = setting(0.02, "learning rate of log durations", 0, 1)
    velocity_rate: float = setting(1e-4, "first learning rate of velocities, in scene scales an instant", 0, 1)
    nodes: int = setting(2048, "control points at which the HexPlane is read", 16, 10**6, fixed=True)
    plane_size: int = setting(64, "cells along the finest planes' longest side", 4, 1024, fixed=True)
    time_size: int | None = setting(
        None, "cells along the finest planes' time axis; by default from the instants", 4, 4096, fixed=True
    )
    plane_levels: int = setting(4, "sets of planes, each half as fine as the last", 1, 8, fixed=True)
    decoder_width: int = setting(64, "units in each of the decoder's two hidden layers", 8, 1024, fixed=True)
    widen_until: float = setting(0.4, "fraction of the run in which the span of time trained grows to all", 0, 1)
    plane_rate: float = setting(0.02, "first learning rate of the planes", 0, 1)
    decoder_rate: float = setting(1e-3, "first learning rate of the decoder", 0, 1)
    motion_decay: float = setting(0.2, "last over first rate of both, before the cooldown", 1e-6, 1)
    space_smoothness: float = setting(2e-3, "weight of the planes' squared differences along space")
    time_smoothness: float = setting(0.05, "weight of their squared second differences along time")
    rigidity: float = setting(0.4, "weight of neighbouring control points moving as one body")


@dataclass(frozen=True)
class FieldSettings:
    """the radiance field (hexplane)"""

    space: str = setting(
        "auto", "coordinates; auto goes by the cameras", choices=("auto", "box", "ndc", "spherical"), fixed=True
    )
    density_ranks: tuple[int, ...] = setting((32, 32, 32), "channels of XY·ZT, XZ·YT and YZ·XT", 1, 256, fixed=True)
    appearance_ranks: tuple[int, ...] = setting((32, 32, 32), "the same for appearance", 1, 256, fixed=True)
    within_pairs: str = setting("multiply", "how a pair's two planes are fused", choices=("multiply", "sum"), fixed=True)
    across_pairs: str = setting(
        "concatenate", "how the three pairs are fused", choices=("concatenate", "sum", "multiply"), fixed=True
    )
    activation: str = setting(
        "auto", "of the density; auto is softplus in a box", choices=("auto", "softplus", "relu"), fixed=True
    )
    shading: str = setting("mlp", "what turns features into colour", choices=("mlp", "harmonics"), fixed=True)
    mlp_width: int = setting(64, "units in each of its two hidden layers", 8, 1024, fixed=True)
    frequencies: int = setting(0, "of the positional encoding of features and view direction", 0, 6, fixed=True)
    first_grid: int = setting(32, "side of a cube with as many nodes as the first grid", 2, 1024, fixed=True)
    last_grid: int = setting(160, "the same for the last grid, if growth is unaligned", 2, 1024, fixed=True)
    growth: str = setting(
        "unaligned", "aligned takes n nodes to 2n - 1 each time", choices=("unaligned", "aligned"), fixed=True
    )
    grow_at: tuple[float, ...] = setting(
        (0.1, 0.2, 0.35, 0.5), "fractions of the run at which the grid grows", 0, 1, fixed=True
    )
    time_nodes: int | None = setting(
        None, "nodes along time in the last grid; by default from the instants", 2, 4096, fixed=True
    )
    first_time_share: float = setting(0.5, "share of those in the first grid", 0, 1, fixed=True)
    mask_at: tuple[float, ...] = setting(
        (0.025, 0.06, 0.15, 0.25, 0.4, 0.55), "fractions of the run at which the mask is updated", 0, 1
    )
    mask_above: float = setting(1e-3, "alpha of half a cell below which a node is empty", 0, 1)
    mask_times: int = setting(64, "most times at which the mask looks", 2, 4096)
    rays: int | None = setting(None, "rays a step; by default 12288 in a box, where most miss, and else 4096", 16, 65_536)
    stride: float = setting(0.7, "cells between two samples of a ray", 0.25, 8)
    shade_above: float = setting(1e-3, "weight below which a sample's appearance is not read", 0, 1)
    importance: bool = setting(True, "in video from fixed cameras, prefer the pixels that change")
    field_rate: float = setting(0.025, "first learning rate of the planes", 0, 1)
    shader_rate: float = setting(4e-3, "first learning rate of the projections and the MLP", 0, 1)
    field_decay: float = setting(0.05, "last over first rate, and weight of total variation", 1e-6, 1)
    density_variation: float | None = setting(
        None, "weight of the density's total variation; by default 1e-4 in a box, else 0.5"
    )
    appearance_variation: float | None = setting(None, "the same for appearance; by default 1e-4 in a box, else 0.01")
    time_order: int = setting(2, "variation along time is of differences (1) or of second differences (2)", 1, 2)
    time_variation: float = setting(30.0, "how many times more variation along time counts")
    distortion_weight: float | None = setting(
        None, "weight of Mip-NeRF 360's distortion loss; by default 0 in a box, else 0.01"
    )
    far_prior: float | None = setting(None, "first weight of a push away from the cameras; by default 0 in a box, else 2")
    depth_smoothness: float = setting(0.0, "weight of depth's roughness in patches seen from new poses")
    patches: int = setting(16, "such patches a step, of 8×8 pixels", 1, 512)


GROUPS = (RunSettings, GaussianSettings, DensitySettings, MotionSettings, FieldSettings)
# What --help shows.
MAIN_SETTINGS = (
    "method", "preset", "steps", "seconds", "downscale", "background", "holdout", "max_gaussians", "antialias",
    "refine_cameras", "exclude",
)  # fmt: skip
GROUPS_OF = {
    "gaussians": (GaussianSettings, DensitySettings),
    "hexplane": (FieldSettings,),
    "hexsplat": (GaussianSettings, DensitySettings, MotionSettings),
}
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"steps": 5_000},
    "best": {"steps": 45_000},
    # Kerbl et al. 2023, with the rates of their present release.
    "paper": {
        "antialias": "off",
        "refine_cameras": "off",
        "depth_weight": 0.0,
        "random_until": 1.0,
        "huber_delta": 0.0,
        "cooldown": 0.0,
        "threshold_power": 0.0,
        "steps": 30_000,
        "motion_decay": 0.03,
        "band_every": 1000 / 30_000,
        "harmonics_every": 1,
        "random_points": 100_000,
        "carve": False,
        "triangulate": False,
        "exposure": "off",
        "random_background": False,
        "quarter_size_until": 250 / 30_000,
        "half_size_until": 500 / 30_000,
        "ssim_weight": 0.2,
        "dense_adam": True,
        "position_rate": 1.6e-4,
        "position_decay": 0.01,
        "scale_rate": 5e-3,
        "rotation_rate": 1e-3,
        "opacity_rate": 0.025,
        "colour_rate": 2.5e-3,
        "harmonics_rate": 1.25e-4,
        "rate_decay": 1.0,
        "densify_from": 500 / 30_000,
        "densify_until": 0.5,
        "densify_every": 100 / 30_000,
        "densify_by": "gradient",
        "densify_above": 2e-4,
        "max_growth": 1.0,
        "split_above": 0.01,
        "prune_opacity": 0.005,
        "prune_size": 0.1,
        "prune_cover": 0.0,
        "reset_every": 3000 / 30_000,
        "reset_to": 0.01,
    },
}
FIELD_PRESETS: dict[str, dict[str, Any]] = {
    **PRESETS,
    # Cao and Johnson 2023, as their release trains D-NeRF.
    "paper": {
        "steps": 25_000,
        "random_background": False,
        "density_ranks": (24, 24, 24),
        "appearance_ranks": (48, 48, 48),
        "mlp_width": 128,
        "frequencies": 2,
        "first_grid": 64,
        "last_grid": 200,
        "grow_at": (0.12, 0.24, 0.36),
        "time_nodes": 24,
        "first_time_share": 2 / 3,
        "mask_at": (0.16, 0.32, 0.4),
        "mask_above": 1e-3,
        "rays": 4096,
        "stride": 0.385,
        "shade_above": 1e-4,
        "field_rate": 0.02,
        "shader_rate": 1e-3,
        "field_decay": 0.1,
        "density_variation": 1e-4,
        "appearance_variation": 1e-4,
        "distortion_weight": 0.0,
        "exposure": "off",
        "far_prior": 0.0,
        "time_order": 1,
        "time_variation": 2.0,
    },
}


def parser_for(declared: Field[Any]) -> Callable[[str], Any]:
    """What reads a setting's value from text."""
    kind: Any = (get_args(declared.type) or [declared.type])[0]

    def numbers(text: str) -> tuple[Any, ...]:
        return tuple(map(kind, text.replace(",", " ").split()))

    return numbers if isinstance(declared.default, tuple) else kind


@cache
def _is_whole(declared: Field[Any]) -> bool:
    return int in (declared.type, *get_args(declared.type))


def text_of(value: Any) -> str:
    return (
        ",".join(map(text_of, value))
        if isinstance(value, tuple)
        else f"{value:g}"
        if isinstance(value, float)
        else str(value)
    )


def flag_of(declared: Field[Any]) -> str:
    return "--" + declared.name.replace("_", "-")


@dataclass(frozen=True)
class Settings(FieldSettings, MotionSettings, DensitySettings, GaussianSettings, RunSettings):
    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            rules = declared.metadata
            values = value if isinstance(value, tuple) else [value]
            if "choices" in rules:
                if value not in rules["choices"]:
                    raise UserError(f"{flag_of(declared)} must be one of {', '.join(rules['choices'])}, not {value}.")
            elif "text" in rules:
                if not (isinstance(value, tuple) and all(isinstance(each, str) for each in value)):
                    raise UserError(f"{flag_of(declared)} must be a list of patterns, not {value!r}.")
            elif not all(each is None or isinstance(each, Integral if _is_whole(declared) else Real) for each in values):
                raise UserError(f"{flag_of(declared)} must be a {'whole ' * _is_whole(declared)}number, not {value!r}.")
            elif not all(each is None or (rules["low"] <= each <= rules["high"] and each < inf) for each in values):
                limits = f"at least {rules['low']}" if rules["high"] == inf else f"from {rules['low']} to {rules['high']}"
                raise UserError(f"{flag_of(declared)} must be {limits}, not {value}.")
        if self.method == "hexplane" and self.refine_cameras == "on":
            raise UserError("--refine-cameras on needs Gaussians; the hexplane method cannot refine cameras.")
        if self.steps is None and self.seconds is None:
            raise UserError("A run needs --steps or --seconds.")
        for name, ranks in (("density", self.density_ranks), ("appearance", self.appearance_ranks)):
            if len(ranks) != 3 or (self.across_pairs != "concatenate" and len(set(ranks)) > 1):
                raise UserError(f"--{name}-ranks must be three numbers, and equal ones unless the pairs are concatenated.")
        for name, fractions in (("grow", self.grow_at), ("mask", self.mask_at)):
            if list(fractions) != sorted(fractions):
                raise UserError(f"--{name}-at must be in rising order.")
        if self.growth == "aligned" and (self.first_grid - 1) * 2 ** len(self.grow_at) >= 1024:
            raise UserError("--growth aligned would pass 1024 nodes a side; lower --first-grid or shorten --grow-at.")

    @classmethod
    def choose(cls, **chosen: Any) -> Self:
        """A preset's settings with some changed."""
        presets = FIELD_PRESETS if chosen.get("method") == "hexplane" else PRESETS
        return cls(**presets.get(chosen.get("preset", "default"), {}))._with(chosen)

    @property
    def warm_until(self) -> float:
        """The fraction of the run in which the photos, the span of time or the grid grow to their whole size."""
        if self.method == "hexplane":
            return max((*self.grow_at, *self.mask_at), default=0)
        return max(self.half_size_until, self.widen_until if self.method == "hexsplat" and self.motion != "lives" else 0)

    def for_capture(self, instants: int, tracked_views: int = 0, filmed: bool = False) -> Self:
        """With what was left open settled by the number of distinct times, by that of the views whose poses no solver
        gave, and by whether it was `filmed`, by a rig or as one video."""
        method = ("hexsplat" if instants > 1 else "gaussians") if self.method == "auto" else self.method
        time_size = self.time_size or min(max(instants // 2, FEWEST_TIME_CELLS), 4096)
        refine = self.refine_cameras
        if refine == "auto":
            refine = "on" if method == "gaussians" and tracked_views >= FEWEST_TRACKED else "off"
        motion = ("lives" if filmed else "planes") if self.motion == "auto" else self.motion
        return replace(self, method=method, motion=motion, time_size=time_size, refine_cameras=refine)

    @property
    def has_lives(self) -> bool:
        return self.method == "hexsplat" and self.motion == "lives"

    def for_lives(self, views: int, instants: int, cameras: int, pixels: int) -> dict[str, Any]:
        """What follows the capture, unless the user has chosen it. `cameras` are distinct poses; `pixels` are a photo's.

        Brief Gaussians learn only from the views of their own time, so a long capture needs more of them and more steps.
        Few cameras would teach the higher harmonics their own colour casts.
        """
        length = max(views / USUAL_VIEWS, instants / USUAL_INSTANTS, 1)
        return {
            "steps": self.steps and round(self.steps * length),
            "max_gaussians": min(max(round(pixels * (1 + instants / INSTANTS_A_PIXEL)), FEWEST_CAP), MOST_GAUSSIANS),
            "harmonics_rate": self.harmonics_rate * min(cameras / USUAL_CAMERAS, 1),
        }

    def in_space(self, boxed: bool) -> Self:
        """With what was left open settled. Where every ray hits something, softplus would wall in the cameras."""
        usual = (12_288, 1e-4, 1e-4, 0.0, 0.0) if boxed else (4096, 0.5, 0.01, 0.01, 2.0)
        settled: dict[str, Any] = dict(
            zip(("rays", "density_variation", "appearance_variation", "distortion_weight", "far_prior"), usual, strict=True)
        )
        activation = ("softplus" if boxed else "relu") if self.activation == "auto" else self.activation
        return replace(
            self, activation=activation, **{name: each for name, each in settled.items() if getattr(self, name) is None}
        )

    def continued(self, **chosen: Any) -> Self:
        """A saved run's settings with some changed."""
        for name in ("method", "motion", "refine_cameras"):  # they were settled when it began
            if chosen.get(name) == "auto":
                del chosen[name]
        for declared in fields(self):
            value = getattr(self, declared.name)
            if declared.metadata.get("fixed") and chosen.get(declared.name, value) != value:
                raise UserError(f"{flag_of(declared)} cannot change in a run that has begun (it is {value}).")
        return self._with(chosen)

    def _with(self, chosen: dict[str, Any]) -> Self:
        if unknown := chosen.keys() - self.__dataclass_fields__.keys():
            raise UserError(f"There is no setting called {min(unknown)}.")
        chosen = {name: tuple(value) if isinstance(value, list) else value for name, value in chosen.items()}
        if "steps" in chosen or "seconds" in chosen:  # a new length replaces the old one, whichever kind it was
            chosen = {"steps": None, "seconds": None, **chosen}
        return replace(self, **chosen)
