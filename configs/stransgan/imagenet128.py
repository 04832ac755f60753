_base_ = [
    '../_base_/models/strans-g.py',
    '../_base_/datasets/imagenet128.py',
    '../_base_/schedules/adam_25m.py',
    '../_base_/default_runtime.py',
]

# Table 2(d): AdaBN-T, under BigGAN's setting. The paper samples it with truncation 0.5.
model = dict(
    generator=dict(size=128, num_classes=1000, norm=dict(type='AdaBN'), placement='config-c'),
    discriminator=dict(
        type='BigGANDiscriminator', size=128, in_channels=3, num_classes=1000, channels=96),
    loss=dict(type='HingeLoss'),
    fake_labels='uniform',
    # A decay of 0.9999 an iteration, from iteration 20,000.
    ema=dict(half_life_kimg=14_195, start_kimg=40_960))
train_cfg = dict(total_batch=2048, max_iters=150_000, val_interval=2000)
optim_wrapper = dict(
    generator=dict(optimizer=dict(eps=1e-6)),
    discriminator=dict(optimizer=dict(lr=0.0004, eps=1e-6)))
default_hooks = dict(
    logger=dict(interval=10),
    samples=dict(interval=500),
    curves=dict(interval=500),
    checkpoint=dict(interval=250))
