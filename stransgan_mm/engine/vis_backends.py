"""MMEngine's wandb and MLflow backends, mended to log everything against the iteration."""
import os
from importlib.util import find_spec
from typing import Any

import numpy as np
from mmengine import visualization
from mmengine.config import Config

from ..errors import UserError
from ..registry import VISBACKENDS


def _require(package: str) -> None:
    if not find_spec(package):
        raise UserError(f'The visualiser needs one more package: pip install {package}')


@VISBACKENDS.register_module()
class WandbVisBackend(visualization.WandbVisBackend):
    """MMEngine's counts its calls as steps, and uploads all the code in the current directory."""

    def __init__(self, save_dir: str, **options: Any) -> None:
        _require('wandb')
        super().__init__(save_dir, **options)

    def add_config(self, config: Config, **kwargs: Any) -> None:
        self.experiment.config.update(config.to_dict(), allow_val_change=True)
        if self._log_code_name:
            self.experiment.run.log_code(name=self._log_code_name)

    def add_image(self, name: str, image: np.ndarray, step: int = 0, **kwargs: Any) -> None:
        self.add_scalar(name, self.experiment.Image(image), step)

    def add_scalar(self, name: str, value: Any, step: int = 0, **kwargs: Any) -> None:
        self.experiment.log({name: value}, step=step)

    def add_scalars(self, scalar_dict: dict, step: int = 0, *args: Any, **kwargs: Any) -> None:
        self.experiment.log(dict(scalar_dict), step=step)

    def close(self) -> None:
        if hasattr(self, '_wandb'):
            self._wandb.finish()


@VISBACKENDS.register_module()
class MLflowVisBackend(visualization.MLflowVisBackend):
    """MMEngine's fails on an image, and ignores ``MLFLOW_TRACKING_URI``."""

    def __init__(self, save_dir: str, **options: Any) -> None:
        _require('mlflow')
        options.setdefault('tracking_uri', os.environ.get('MLFLOW_TRACKING_URI'))
        if options['tracking_uri'] is None:  # The store is then a folder, which MLflow asks about.
            os.environ.setdefault('MLFLOW_ALLOW_FILE_STORE', 'true')
        super().__init__(save_dir, **options)

    def add_image(self, name: str, image: np.ndarray, step: int = 0, **kwargs: Any) -> None:
        self.experiment.log_image(image, key=name, step=step, synchronous=True)

    def add_scalars(self, scalar_dict: dict, step: int = 0, *args: Any, **kwargs: Any) -> None:
        # Phases are joined with '+', which MLflow refuses in a name.
        values = {name.replace('+', '_'): value for name, value in scalar_dict.items()}
        self.experiment.log_metrics(values, step)

    def close(self) -> None:
        """MMEngine's would upload the work directory's .py and .json files, the user's too."""
        if hasattr(self, '_mlflow'):
            self._mlflow.end_run()
