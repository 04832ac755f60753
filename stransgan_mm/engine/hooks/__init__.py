from .checkpoint import GANCheckpointHook
from .health import HealthHook
from .overfitting import OverfittingHook
from .pictures import CurvesHook, SampleGridHook
from .progress import ProgressHook
from .record import GANRuntimeInfoHook, RecordHook

__all__ = [
    'CurvesHook', 'GANCheckpointHook', 'GANRuntimeInfoHook', 'HealthHook', 'OverfittingHook',
    'ProgressHook', 'RecordHook', 'SampleGridHook'
]
