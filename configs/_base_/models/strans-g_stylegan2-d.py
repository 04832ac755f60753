_base_ = ['./strans-g.py']

# StyleGAN2-ADA's discriminator and training, as in its `paper256` setting.
model = dict(
    discriminator=dict(
        type='StyleGAN2Discriminator',
        in_channels=3,
        num_classes=0,
        channel_base=16384,
        mbstd_group=8),
    loss=dict(type='NonSaturatingLoss'),
    regularizers=dict(r1=dict(type='R1', gamma=1.0, interval=16)),
    augment=dict(type='ADA'),
    ema=dict(half_life_kimg=20))
