"""Times a few iterations, and keeps nothing."""
from torch import nn

from ..registry import LOOPS
from .batches import running
from .forecast import forecast
from .process import naming_the_batch
from .timing import peak_memory, seconds_an_iteration
from .train_loop import GANTrainLoop


@LOOPS.register_module()
class DryRunLoop(GANTrainLoop):

    def run(self) -> nn.Module:
        model = self.runner.model.train()
        with running(self.dataloader) as batches, naming_the_batch('train_dataloader.batch_size'):

            def step() -> None:
                data = [next(batches) for _ in range(self.layout.passes)]
                model.train_step(data, self.runner.optim_wrapper)

            mean = seconds_an_iteration(model, step)
        expected, warning = forecast(self, self.iter, mean)
        self.runner.logger.info(
            f'Dry run: {mean:.3g} s an iteration ({self.layout.total / mean:.3g} images/s), '
            f'{expected}. Peak memory '
            f'{peak_memory(model.device) / 2**30:.2f} GiB a device. Nothing was saved.')
        if warning:
            self.runner.logger.warning(warning)
        return model
