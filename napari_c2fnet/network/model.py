"""The three parts together, and their weights file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import replacing
from napari_c2fnet.network.corrector import Corrector
from napari_c2fnet.network.encoder import Encoder
from napari_c2fnet.network.proposer import Proposer
from napari_c2fnet.pretrained import Header, backbone_file


class Network(nn.Module):
    """A pretrained backbone under adapters and heads that are random until loaded or trained."""

    def __init__(self, header: Header) -> None:
        super().__init__()
        self.header = header
        name = header.architecture.backbone
        backbone = backbone_file(name)
        try:
            self.encoder = Encoder(name, backbone)
        except (SafetensorError, RuntimeError) as error:
            raise ModelError(f"{backbone}: not the weights of {name}; fetch it again") from error
        self.proposer = Proposer(self.encoder.channels)
        self.corrector = Corrector(self.encoder.channels)
        self._frozen = {key for key, p in self.named_parameters() if not p.requires_grad}

    def learned(self) -> dict[str, Tensor]:
        """Everything but the frozen backbone."""
        return {key: x for key, x in self.state_dict().items() if key not in self._frozen}

    def save(self, path: Path) -> None:
        tensors = {
            key: (x.half() if x.is_floating_point() else x).contiguous().cpu()
            for key, x in self.learned().items()
        }
        with replacing(path) as partial:
            save_file(tensors, partial, self.header.metadata())

    @classmethod
    def load(cls, path: Path) -> "Network":
        network = cls(Header.read(path))
        tensors = load_file(path)
        expected = {key: x.shape for key, x in network.learned().items()}
        if {key: x.shape for key, x in tensors.items()} != expected:
            raise ModelError(f"{path}: its weights do not fit the architecture that it names")
        if not all(x.isfinite().all() for x in tensors.values()):
            raise ModelError(f"{path}: damaged (some weights are not numbers)")
        network.load_state_dict(tensors, strict=False)
        return network.eval()
