_base_ = [
    '../_base_/datasets/fid50k.py',
    '../_base_/schedules/adam_25m.py',
    '../_base_/default_runtime.py',
]

# For your own images: tools/train.py configs/stransgan/custom.py --data photos --size 128
#
# What is left out here follows from the data, and is printed: channels, classes, widths,
# the conditional norm, R1's gamma, the EMA's half-life and the batch of one device.
# Set any of them, and yours is used.
#
# It departs from the paper in SOAP and in `from_scratch`. Together they were tried for minutes:
# on narrow networks at 32x32 and 64x64, and at full width at 32x32 (docs/results.md).
# Nothing larger or longer was tried. ./custom_paper.py is the same with the paper's recipe.
train_dataloader = dict(num_workers=2, dataset=dict(type='ImageDataset', path=None, size=128))
model = dict(
    type='GAN',
    generator=dict(type='STransGenerator', attention=dict(type='SwinAttention')),
    discriminator=dict(type='StyleGAN2Discriminator', mbstd_group=4),
    loss=dict(type='NonSaturatingLoss'),
    regularizers=dict(r1=dict(type='R1', interval=16)),
    augment=dict(type='ADA'),
    ema=dict(rampup=0.05),
    # Set it where a mirror image is as good as the original, as with faces but not text.
    data_preprocessor=dict(mirror=False))
# For what `model` leaves out. A resumed or fine-tuned run takes these from its checkpoint.
from_scratch = dict(
    generator=dict(
        type='STransGenerator',
        mapping_depth=2,
        norm=dict(type='AdaIN'),
        placement='config-a',
        adaptive_rgb=True,
        upsamplers='smooth_shuffle',
        init='fan_in'))
optim_wrapper = dict(
    generator=dict(optimizer=dict(type='SOAP', lr=0.0003, max_side=512, interval=50)),
    discriminator=dict(optimizer=dict(type='SOAP', lr=0.004, max_side=512, interval=50)))
train_cfg = dict(val_interval=5000)
val_evaluator = dict(num_samples=10_000)
default_hooks = dict(
    samples=dict(interval=500), curves=dict(interval=500), checkpoint=dict(interval=500))
