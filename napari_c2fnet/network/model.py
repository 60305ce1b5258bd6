"""The parts together, and their weights file."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import atomic_write
from napari_c2fnet.network.corrector import Corrector, ResNetCorrector
from napari_c2fnet.network.encoder import Encoder, Features, ResNetEncoder, VitEncoder
from napari_c2fnet.network.presence import Presence
from napari_c2fnet.network.proposer import Proposer, VitProposer
from napari_c2fnet.weights.backbones import backbone_file, check_backbone
from napari_c2fnet.weights.header import Architecture, Header


class Network(nn.Module):
    """A pretrained backbone under heads that are random until loaded or trained."""

    def __init__(self, header: Header, *, pretrained: bool = True) -> None:
        """Unless `pretrained`, a backbone that is trained whole starts at random too."""
        super().__init__()
        self.header = header
        self.encoder = _encoder(header.architecture, pretrained)
        channels, ablation = self.encoder.channels, header.architecture.ablation
        self.proposer: Proposer
        self.corrector: Corrector
        if header.architecture.trains_backbone:
            self.proposer, self.corrector = Proposer(channels, ablation), ResNetCorrector(channels)
        else:
            self.proposer, self.corrector = VitProposer(channels[0], ablation), Corrector(channels)
        self.presence = Presence(channels) if header.architecture.presence else None
        self._frozen = {key for key, p in self.named_parameters() if not p.requires_grad}

    def propose(self, features: Features) -> tuple[Tensor, Tensor]:
        """The outline's logits at 8g, and the (B,) chance that there is an object in it."""
        logits = self.proposer(features)[1]
        if self.presence is None:  # Such a proposer draws nothing where it sees nothing.
            return logits, torch.ones_like(logits[:, 0, 0, 0])
        return logits, self.presence(features, logits).sigmoid()

    def learned(self) -> dict[str, Tensor]:
        """Everything but the frozen backbone."""
        return {key: x for key, x in self.state_dict().items() if key not in self._frozen}

    def save(self, path: Path) -> None:
        # The variances in a ResNet's batch norms span more than float16 holds.
        kind = torch.float32 if self.header.architecture.trains_backbone else torch.float16
        tensors = {
            key: (x.to(kind) if x.is_floating_point() else x).contiguous().cpu()
            for key, x in self.learned().items()
        }
        with atomic_write(path) as partial:
            save_file(tensors, partial, self.header.metadata())

    @classmethod
    def load(cls, path: Path) -> Network:
        network = cls(Header.read(path), pretrained=False)
        tensors = load_file(path)
        expected = {key: x.shape for key, x in network.learned().items()}
        if {key: x.shape for key, x in tensors.items()} != expected:
            raise ModelError(f"{path}: its weights do not fit the architecture that it names")
        if not all(x.isfinite().all() for x in tensors.values()):
            raise ModelError(f"{path}: damaged (some weights are not numbers)")
        network.load_state_dict(tensors, strict=False)
        network.encoder.use_finetuning_rate()
        return network.eval()


def _encoder(architecture: Architecture, pretrained: bool) -> Encoder:
    name = architecture.backbone
    if architecture.trains_backbone and not pretrained:
        return ResNetEncoder(name, None)
    backbone = backbone_file(name)
    if not architecture.trains_backbone:
        check_backbone(name, backbone)  # On any other weights the adapters would give nonsense.
        return VitEncoder(name, backbone)
    try:
        return ResNetEncoder(name, backbone)
    except (SafetensorError, RuntimeError) as error:
        raise ModelError(f"{backbone}: not the weights of {name}; fetch it again") from error
