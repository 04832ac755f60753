"""Scores of one set of images against another. It takes bytes and knows no model."""
from .evaluator import GANEvaluator, Report
from .extractors import Extractor, Pixels
from .features import Features, Images
from .inception import FIDInception, InceptionV3
from .metrics import (
    FrechetDistance,
    InceptionScore,
    KernelDistance,
    Metric,
    PrecisionRecall,
)
from .timm_models import DINOv2, SmallDINOv2, Timm

__all__ = [
    'DINOv2', 'Extractor', 'FIDInception', 'Features', 'FrechetDistance', 'GANEvaluator', 'Images',
    'InceptionScore', 'InceptionV3', 'KernelDistance', 'Metric', 'Pixels', 'PrecisionRecall',
    'Report', 'SmallDINOv2', 'Timm'
]
