"""What a weights file says of itself, and the backbone that goes with it. Needs no torch."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from napari_c2fnet.errors import CancelledError, ModelError
from napari_c2fnet.files import bundled, data_folder
from napari_c2fnet.progress import Progress, quietly

SHIPPED = bundled("model") / "c2fnet.safetensors"
FORMAT = 1
BACKBONES = ("vit_small_patch14_dinov2.lvd142m", "vit_base_patch14_dinov2.lvd142m")


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build a network; it travels in the weights file."""

    backbone: str = BACKBONES[0]

    def __post_init__(self) -> None:
        # The name picks a download, so a file from a colleague must not be free to choose it.
        if self.backbone not in BACKBONES:
            raise ValueError(f"unknown backbone {self.backbone!r}")


@dataclass(frozen=True)
class Header:
    """The metadata of a weights file."""

    architecture: Architecture
    terms: str = ""
    """What the weights may be used for. Fine-tuned models inherit it."""

    def metadata(self) -> dict[str, str]:
        return {"c2fnet": json.dumps({"format": FORMAT, **asdict(self)})}

    @classmethod
    def read(cls, path: Path) -> "Header":
        try:
            with safe_open(path, "numpy") as file:
                fields = json.loads((file.metadata() or {})["c2fnet"])
            if fields.pop("format") > FORMAT:
                raise ModelError(f"{path}: written by a newer napari-c2fnet; please upgrade")
            return cls(Architecture(**fields.pop("architecture")), **fields)
        except FileNotFoundError:
            raise ModelError(f"{path}: no such file") from None
        except KeyError:
            raise ModelError(f"{path}: not a weights file of napari-c2fnet") from None
        except (OSError, SafetensorError, TypeError, ValueError) as error:
            raise ModelError(f"{path}: not a readable weights file ({error})") from error


def backbone_file(name: str, progress: Progress = quietly) -> Path:
    """The backbone's weights: put in place by hand, downloaded before, or downloaded now."""
    folder = Path(os.environ.get("C2FNET_BACKBONES") or data_folder() / "backbones")
    by_hand = folder / f"{name}.safetensors"
    if by_hand.is_file():
        return by_hand
    repository, filename = f"timm/{name}", "model.safetensors"
    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, **options: Any) -> None:
            super().__init__(disable=True, total=options["total"], initial=options["initial"])

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress("Downloading the encoder", self.n, self.total or 0)

    try:
        return Path(hf_hub_download(repository, filename, tqdm_class=Bar))
    except CancelledError:
        raise
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise ModelError(
            f"The encoder could not be downloaded ({type(error).__name__}). On another machine, "
            f"fetch https://huggingface.co/{repository}/resolve/main/{filename} "
            f"and save it here as {by_hand}"
        ) from error
