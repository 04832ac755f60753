_base_ = [
    './datasets/fid50k.py',
    './schedules/adam_25m.py',
    './default_runtime.py',
]

# Small networks on the built-in Fashion-MNIST, for the quickstart and the paper's claims.
train_dataloader = dict(
    batch_size=16, dataset=dict(type='ImageDataset', path='builtin:fashion-mnist', size=32))
model = dict(
    type='GAN',
    generator=dict(
        type='STransGenerator',
        size=32,
        out_channels=1,
        num_classes=0,
        noise_size=64,
        widths=[64, 64, 32, 16],
        upsamplers='smooth_shuffle',
        depths=[1, 1, 2, 0],
        num_heads=[4, 2, 1],
        init='unit',
        attention=dict(type='SwinAttention')),
    discriminator=dict(
        type='StridedDiscriminator',
        size=32,
        in_channels=1,
        channel_base=512,
        max_channels=64,
        mbstd_group=4),
    loss=dict(type='NonSaturatingLoss'),
    regularizers=dict(r1=dict(type='R1', gamma=0.5, interval=16)),
    updates='simultaneous',
    ema=dict(half_life_kimg=10, rampup=0.1),
    compile=False,  # The run is too short to repay the wait.
    precision='fp32')
train_cfg = dict(total_batch=16, val_interval=500)
optim_wrapper = dict(
    generator=dict(optimizer=dict(type='SOAP', lr=0.002)),
    discriminator=dict(optimizer=dict(type='SOAP', lr=0.02)))

# A distance on pixels needs no download. It is not FID, and is not comparable with it.
val_evaluator = dict(extractor=dict(type='Pixels'), num_samples=1000)
default_hooks = dict(
    logger=dict(interval=50),
    samples=dict(interval=250),
    curves=dict(interval=500),
    checkpoint=dict(interval=500))
