"""The Inception network of 2015 that defines FID, as torch-fidelity ports it."""
import hashlib
import io
from pathlib import Path

import torch
from torch import Tensor

from ..errors import UserError
from ..registry import EXTRACTORS
from .extractors import Extractor

URL = ('https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/'
       'weights-inception-2015-12-05-6726825d.pth')
SHA256 = '6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2'


def _read(path: Path) -> tuple[bytes, str]:
    if not path.is_file():
        raise UserError(f'The Inception weights {path} do not exist.')
    data = path.read_bytes()
    return data, hashlib.sha256(data).hexdigest()


@EXTRACTORS.register_module()
class InceptionV3(Extractor):
    """That architecture with any weights file. Only the true one is called FID."""
    has_logits = True

    def __init__(self, weights: str | Path) -> None:
        super().__init__()
        from torch_fidelity import FeatureExtractorInceptionV3  # Slow to import.

        data, sha256 = _read(Path(weights))
        self.architectures = ('inception_v3', )
        self.is_fid_network = sha256 == SHA256
        self.name = 'inception' if self.is_fid_network else f'inception_{sha256[:8]}'
        if not self.is_fid_network:
            # torch-fidelity unpickles without limits, so it gets a copy of the tensors.
            copy = io.BytesIO()
            try:
                torch.save(torch.load(io.BytesIO(data), 'cpu', weights_only=True), copy)
            except Exception as error:
                raise UserError(f'{weights} is not a file of plain tensors.') from error
            data = copy.getvalue()
        self.net = FeatureExtractorInceptionV3('inception', ['2048', 'logits_unbiased'],
                                               io.BytesIO(data))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.net(images.contiguous(memory_format=torch.channels_last))


@EXTRACTORS.register_module()
class FIDInception(InceptionV3):
    """The true FID network, from a checked download or a checked local file."""

    def __init__(self, weights: str | Path | None = None) -> None:
        path = Path(weights) if weights else _download()
        if _read(path)[1] != SHA256:
            raise UserError(f'{path} is not the FID network: its SHA-256 should be {SHA256}. '
                            f'Replace it with {URL}')
        super().__init__(path)


def _download() -> Path:
    path = Path(torch.hub.get_dir()) / 'checkpoints' / URL.rsplit('/', 1)[1]
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(URL, str(path), SHA256)
        except (OSError, RuntimeError) as error:
            raise UserError(
                f'FID needs the Inception weights, and the download failed ({error}).\n'
                f'Fetch {URL} elsewhere and put it at {path}, or pass --cfg-options '
                'val_evaluator.extractor.weights=FILE. To go without FID, pass --cfg-options '
                'val_evaluator.extractor.type=Pixels, or train with --no-validate.') from error
    return path
