from .checkpoint import GANCheckpointHook
from .health import HealthHook
from .pictures import CurvesHook, SampleGridHook
from .progress import ProgressHook

__all__ = ['CurvesHook', 'GANCheckpointHook', 'HealthHook', 'ProgressHook', 'SampleGridHook']
