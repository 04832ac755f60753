from .adversarial import AdversarialLoss, HingeLoss, NonSaturatingLoss, RelativisticLoss
from .regularizers import BCR, R1, R2, DiscriminatorPass, Regularizer

__all__ = [
    'BCR', 'R1', 'R2', 'AdversarialLoss', 'DiscriminatorPass', 'HingeLoss', 'NonSaturatingLoss',
    'Regularizer', 'RelativisticLoss'
]
