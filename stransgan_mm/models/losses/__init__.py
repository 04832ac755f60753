from .adversarial import AdversarialLoss, HingeLoss, NonSaturatingLoss, RelativisticLoss
from .regularizers import BCR, R1, R2, Regularizer, Verdict

__all__ = [
    'BCR', 'R1', 'R2', 'AdversarialLoss', 'HingeLoss', 'NonSaturatingLoss', 'Regularizer',
    'RelativisticLoss', 'Verdict'
]
