"""Scores of one set of images against another. It takes bytes and knows no model."""
from .evaluator import GANEvaluator
from .extractors import Extractor, Pixels
from .features import Features, Images
from .inception import FIDInception, InceptionV3
from .metrics import (
    DensityCoverage,
    FrechetDistance,
    InceptionScore,
    KernelDistance,
    Metric,
    PrecisionRecall,
)
from .report import Report
from .timm_models import DINOv2, SmallDINOv2, Timm

__all__ = [
    'DINOv2', 'DensityCoverage', 'Extractor', 'FIDInception', 'Features', 'FrechetDistance',
    'GANEvaluator', 'Images', 'InceptionScore', 'InceptionV3', 'KernelDistance', 'Metric', 'Pixels',
    'PrecisionRecall', 'Report', 'SmallDINOv2', 'Timm'
]
