_base_ = [
    '../_base_/models/strans-g_stylegan2-d.py',
    '../_base_/datasets/cifar10.py',
    '../_base_/schedules/adam_25m.py',
    '../_base_/default_runtime.py',
]

# Table 2(c): AdaIN-T, under StyleGAN2-ADA's `cifar` setting of 100 million images.
model = dict(
    generator=dict(size=32, num_classes=10, norm=dict(type='AdaIN'), placement='config-c'),
    discriminator=dict(size=32, num_classes=10, channel_base=32768, residual=False, mbstd_group=32),
    regularizers=dict(r1=dict(gamma=0.01)),
    ema=dict(half_life_kimg=500, rampup=0.05))
train_cfg = dict(max_iters=1_562_500)
