# FID of 50,000 samples against the training images (appendix A.1.4).
val_dataloader = dict()
val_cfg = dict(type='GANValLoop')
val_evaluator = dict(
    type='GANEvaluator',
    metrics=['FrechetDistance'],
    extractor=dict(type='FIDInception'),
    num_samples=50_000)
