_base_ = ['../configs/_base_/small.py']

# Every stateful part at once: classes, batch norm, ADA, lazy R1, flips and accumulation.
train_dataloader = dict(batch_size=2, dataset=dict(size=16))
model = dict(
    generator=dict(
        size=16,
        noise_size=8,
        widths=[16, 16, 8],
        depths=[1, 1, 2],
        num_heads=2,
        upsamplers=['bilinear', 'pixel_shuffle'],
        num_classes=10,
        class_dim=4,
        norm=dict(type='AdaBN', group_size=2)),
    discriminator=dict(
        type='StyleGAN2Discriminator',
        size=16,
        max_channels=8,
        mbstd_group=2,
        num_classes=10,
        mapping_depth=1),
    regularizers=dict(r1=dict(interval=4)),
    augment=dict(type='ADA', target=-2, interval=3, speed_kimg=0.2),
    ema=dict(half_life_kimg=0.05, standing_batches=2),
    data_preprocessor=dict(mirror=True),
    updates='alternating',
    precision='fp32')
optim_wrapper = dict(
    generator=dict(optimizer=dict(type='Adam', lr=0.001)),
    discriminator=dict(optimizer=dict(type='Adam', lr=0.01)))
train_cfg = dict(total_batch=8, max_iters=8, val_interval=4)
val_evaluator = dict(extractor=dict(type='Pixels', size=4), num_samples=21, num_real=50)
val_dataloader = dict(batch_size=8)
default_hooks = dict(
    logger=dict(interval=2),
    samples=dict(interval=4, side=2),
    curves=None,
    checkpoint=dict(interval=2))
visualizer = dict(vis_backends=[])
randomness = dict(seed=1)
