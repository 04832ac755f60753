"""The Runner, its loops and its hooks."""
from .dry_run import DryRunLoop
from .eval_loops import GANTestLoop, GANValLoop
from .hooks import (
    CurvesHook,
    GANCheckpointHook,
    HealthHook,
    ProgressHook,
    SampleGridHook,
)
from .optim import GANOptimWrapper, GANOptimWrapperConstructor
from .runner import GANRunner
from .soap import SOAP
from .train_loop import GANTrainLoop
from .vis_backends import MLflowVisBackend, WandbVisBackend

__all__ = [
    'SOAP', 'CurvesHook', 'DryRunLoop', 'GANCheckpointHook', 'GANOptimWrapper',
    'GANOptimWrapperConstructor', 'GANRunner', 'GANTestLoop', 'GANTrainLoop', 'GANValLoop',
    'HealthHook', 'MLflowVisBackend', 'ProgressHook', 'SampleGridHook', 'WandbVisBackend'
]
