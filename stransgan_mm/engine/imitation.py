"""Fits a changed generator to the pictures of the one that it starts from.

New stages, and norms over other axes or in other places, change the function in ways that no
choice of initial values undoes.
"""
import torch
import torch.nn.functional as F
from mmengine.dist import broadcast
from torch import Tensor

from ..models import GAN
from ..storage.trained_generator import TrainedGenerator
from ..utils.progress import progress

CLOSE_ENOUGH = 1e-4  # Squared error, in [-1, 1] units: about one grey level.


def _with_channels(images: Tensor, channels: int) -> Tensor:
    """Alpha that is dropped leaves white behind it, and alpha that is new is opaque."""
    if images.shape[1] == channels:
        return images
    if images.shape[1] == 4:
        images = 1 + (images[:, :3] - 1) * (images[:, 3:] + 1) / 2
    if channels == 1:
        return images.mean(1, keepdim=True)
    return F.pad(images.expand(-1, 3, -1, -1), (0, 0, 0, 0, 0, channels - 3), value=1)


def imitate(model: GAN, teacher: TrainedGenerator, classes: list[str], steps: int,
            batch: int) -> list[str]:
    """Returns a line on the error that remains."""
    student = model.generator
    if teacher.noise_size != student.noise_size:
        return []
    teacher.to(model.device)
    # A class that the old generator lacks starts from one that it has.
    old = {name: i for i, name in enumerate(teacher.classes)}
    indices = [old.get(name, i % max(1, len(old))) for i, name in enumerate(classes)]
    nearest = torch.tensor(indices or [0], device=model.device)

    def errors() -> tuple[Tensor, Tensor]:
        """The loss, and the error that shows once the pictures are clamped."""
        noise, labels = model.draw_inputs(batch)
        old_labels = nearest.expand(batch) if labels is None else nearest[labels]
        with model.autocast():
            ours, target = student(noise, labels), teacher(noise, old_labels if old else None)
        target = F.interpolate(target, ours.shape[2:], mode='bilinear', antialias=True).clamp(-1, 1)
        target = _with_channels(target, ours.shape[1])
        visible = ours.detach().clamp(-1, 1) - target
        return (ours - target).square().mean(), visible.square().mean()

    with torch.no_grad():
        before = after = errors()[1]
    broadcast(before)
    if before > CLOSE_ENOUGH and steps:
        adam = torch.optim.Adam(student.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 1e-3, steps, pct_start=0.1)
        for _ in progress(range(steps), "Fitting to the old generator's pictures"):
            adam.zero_grad()
            loss, after = errors()
            loss.backward()
            adam.step()
            schedule.step()
        adam.zero_grad()
    teacher.cpu()
    return [
        f"pictures: {127.5 * float(after)**0.5:.1f} grey levels from the old generator's "
        f'({127.5 * float(before)**0.5:.1f} before fitting to them)'
    ]
