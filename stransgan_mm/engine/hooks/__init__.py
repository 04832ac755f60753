from .checkpoint import GANCheckpointHook
from .health import HealthHook
from .pictures import CurvesHook, SampleGridHook
from .progress import ProgressHook
from .record import GANRuntimeInfoHook, RecordHook

__all__ = [
    'CurvesHook', 'GANCheckpointHook', 'GANRuntimeInfoHook', 'HealthHook', 'ProgressHook',
    'RecordHook', 'SampleGridHook'
]
