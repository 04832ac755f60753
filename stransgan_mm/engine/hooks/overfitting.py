"""Notices that there are too few images for the discriminator."""
from mmengine.hooks import Hook

from ...models import ADA
from ...models.gans import Adversary
from ...registry import HOOKS
from ..runner import GANRunner

MORE_IMAGES = ('More images help most. Otherwise set model.data_preprocessor.mirror=True if mirror '
               'images suit yours, or start from a trained model with load_from.')


@HOOKS.register_module()
class OverfittingHook(Hook):
    """Warns once a launch of each sign, from the logged values.

    Args:
        sure_r: The main discriminator is taken to be memorising while its r is above this. At 1,
            it accepts every training image. One on pretrained features is near that from the start.
        least_epochs: Until the images have been seen this often, it is only ahead of the generator.
        patience: Iterations for which r must stay there. ADA's p needs none, as it moves slowly.
    """

    def __init__(self, sure_r: float = 0.9, least_epochs: float = 20, patience: int = 500) -> None:
        self.sure_r, self.least_epochs, self.patience = sure_r, least_epochs, patience
        self.sure_since: int | None = None
        self.reported: set[str] = set()

    def after_record(self, runner: GANRunner, values: dict[str, float]) -> None:
        if 'train/ada_r' not in values:
            return
        model, images = runner.model, len(runner.dataset)
        is_sure = values['train/ada_r'] > self.sure_r
        is_late = model.images_seen > self.least_epochs * images
        if self._has_lasted(is_sure and is_late, model.iteration) and self._is_news('r'):
            has_ada = _controller(model.adversaries['discriminator'])
            remedy = 'Raise model.regularizers.r1.gamma.' if has_ada else (
                'Train again with model.augment.type=ADA.')
            runner.logger.warning(
                f'The discriminator seems to be memorising your {images:,} images: it accepts '
                f"nearly all of them (r is {values['train/ada_r']:.2f}), and the pictures may get "
                f'worse from here. {remedy} {MORE_IMAGES}')
        for name, adversary in model.adversaries.items():
            if (ada := _controller(adversary)) is None:
                continue
            cap, p = ada.bounds[1], values[f'train/ada_p{adversary.suffix}']
            if p > 0.98 * cap and self._is_news(f'p of {name}'):
                runner.logger.warning(
                    f'ADA is at its cap of {cap:g} for the {name}, so more augmentation cannot '
                    'hold back its overfitting, and turned or recoloured pictures may appear. '
                    f'{MORE_IMAGES}')

    def _has_lasted(self, is_sure: bool, done: int) -> bool:
        self.sure_since = (self.sure_since or done) if is_sure else None
        return done - (self.sure_since or done) >= self.patience and is_sure

    def _is_news(self, sign: str) -> bool:
        is_news = sign not in self.reported
        self.reported.add(sign)
        return is_news


def _controller(adversary: Adversary) -> ADA | None:
    """Its ADA, if that steers p."""
    found = (each for each in adversary.augment if isinstance(each, ADA))
    return next((each for each in found if each.bounds[0] < each.bounds[1]), None)
