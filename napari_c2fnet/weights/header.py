"""What a weights file says of itself. Needs no torch."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import bundled, current_fingerprint
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.weights.backbones import backbone_file

SHIPPED = bundled("model") / "c2fnet.safetensors"
FORMAT = 2
"""Format 1 has no presence head, and no origin."""
FIRST_RELEASE = "e51fa6166d0cd61c08386e16b43142c4"
"""The fingerprint of the weights of release 0.1.0, which every file of format 1 descends from."""
VITS = {
    "dinov2-small": "vit_small_patch14_dinov2.lvd142m",
    "dinov2-base": "vit_base_patch14_dinov2.lvd142m",
}
RESNETS = {
    "res2net50": "res2net50_26w_4s.in1k",
    "res2net50d": "res2net50d.in1k",
    "resnet50": "resnet50.a1_in1k",
    "resnet18": "resnet18.a1_in1k",
}
ENCODERS = VITS | RESNETS
"""The names that users give, and timm's."""
BACKBONES = tuple(ENCODERS.values())
GRID_RANGE = range(4, 65, 2)
ABLATIONS = {
    1: (),
    2: ("ACFM", "MSCA"),
    3: ("DGCM", "MSCA"),
    4: ("CIM",),
    5: ("ACFM", "DGCM", "MSCA"),
    6: ("ACFM", "DGCM"),
    7: ("ACFM", "DGCM", "MSCA", "CIM"),
}
"""The modules in each row of the paper's Table III."""


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build a network; it travels in the weights file."""

    backbone: str = BACKBONES[0]
    ablation: int = 7
    """A row of the paper's Table III: 7 is the whole network, 5 the conference version."""
    grid: int | None = None
    """The grid to run at, for a model that was trained for one size: 22 is 352 pixels."""
    presence: bool = False
    """Whether a head of its own says if there is an object."""

    def __post_init__(self) -> None:
        # The name picks a download, so a file from a colleague must not be free to choose it.
        if self.backbone not in BACKBONES:
            raise ValueError(f"unknown backbone {self.backbone!r}")
        if self.ablation not in ABLATIONS:
            raise ValueError(f"unknown ablation {self.ablation!r}")
        if self.grid is not None and (type(self.grid) is not int or self.grid not in GRID_RANGE):
            raise ValueError(f"unusable grid {self.grid!r}")

    @property
    def trains_backbone(self) -> bool:
        """Whether the backbone is trained, and so lies in the weights file."""
        return self.backbone in RESNETS.values()

    def fetch(self, progress: Progress = no_progress) -> None:
        """Gets whatever loading such a weights file needs."""
        if not self.trains_backbone:
            backbone_file(self.backbone, progress)


@dataclass(frozen=True)
class Header:
    """The metadata of a weights file."""

    architecture: Architecture
    terms: str = ""
    """What the weights may be used for. Fine-tuned models inherit it."""
    origin: str = ""
    """The fingerprint of the weights that these began from. A file that begins a line stores
    none, and `read` gives its own."""

    def metadata(self) -> dict[str, str]:
        return {"c2fnet": json.dumps({"format": FORMAT, **asdict(self)})}

    @classmethod
    def read(cls, path: Path) -> Header:
        try:
            with safe_open(path, "numpy") as file:
                fields = json.loads((file.metadata() or {})["c2fnet"])
            if fields.pop("format") > FORMAT:
                raise ModelError(f"{path}: written by a newer napari-c2fnet; please upgrade")
            fields["origin"] = fields.get("origin", FIRST_RELEASE) or current_fingerprint(path)
            return cls(Architecture(**fields.pop("architecture")), **fields)
        except FileNotFoundError:
            raise ModelError(f"{path}: no such file") from None
        except KeyError:
            raise ModelError(f"{path}: not a weights file of napari-c2fnet") from None
        except (OSError, SafetensorError, TypeError, ValueError) as error:
            raise ModelError(f"{path}: not a readable weights file ({error})") from error
