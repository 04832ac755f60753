_base_ = ['../_base_/datasets/custom.py', '../_base_/default_runtime.py']

# For your own images: tools/train.py configs/stransgan/custom.py --data photos --size 128
#
# What is left out here comes from the networks in `load_from`, or else from the preset, the model
# size and the data, and is printed. Set any of it, and yours is used. The recipe departs from the
# paper, for the reasons in docs/results.md; ./custom_paper.py does not.
preset = 'hybrid'
model_size = 'auto'  # As --model.
train_dataloader = dict(dataset=dict(keep_alpha=True))
model = dict(
    type='GAN',
    generator=dict(type='STransGenerator', attention=dict()),
    # This one sees pixels. It keeps the colours right, to which pretrained features are half blind.
    discriminator=dict(),
    loss=dict(type='NonSaturatingLoss'),
    regularizers=dict(r1=dict(type='R1', interval=16)),
    extra_discriminators=dict(
        features=dict(
            discriminator=dict(type='FeatureDiscriminator'),
            loss=dict(type='HingeLoss'),
            augment=dict(type='DiffAugment'),
            weight=2)),
    updates='simultaneous',
    ema=dict(rampup=0.1),
    # Set it where a mirror image is as good as the original, as with faces but not text.
    data_preprocessor=dict(mirror=False))
optim_wrapper = dict(
    constructor='GANOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='SOAP', split_kernels=True, max_side=512)),
    discriminator=dict(optimizer=dict(type='SOAP', split_kernels=True, max_side=512)),
    features=dict(optimizer=dict(type='SOAP', split_kernels=True, max_side=512)))
train_cfg = dict(type='GANTrainLoop', val_interval=5000, cooldown=0.2)

# The generator never trains against this network, so it cannot learn to flatter the score.
val_evaluator = dict(extractor=dict(type='SmallDINOv2'), num_samples=1000, num_real=2000)
default_hooks = dict(
    samples=dict(interval=500, first_seconds=20),
    curves=dict(interval=500),
    checkpoint=dict(interval=500))
