# STrans-G and STrans-D inside mmagic's own GAN model, loops and hooks. It is for mmagic's
# tools/train.py, or MMEngine's Runner; set train_dataloader.dataset.data_root.
default_scope = 'mmagic'
size = 32

model = dict(
    type='DCGAN',  # mmagic's plain GAN, with the non-saturating loss.
    data_preprocessor=dict(type='DataPreprocessor'),
    generator=dict(
        type='stransgan_mm.STransGenerator',
        size=size,
        noise_size=64,
        widths=[128, 64, 32, 16],
        upsamplers=['pixel_shuffle', 'pixel_shuffle', 'bilinear'],
        num_heads=2,
        init='unit'),
    discriminator=dict(type='stransgan_mm.STransDiscriminator', size=size, max_channels=64),
    ema_config=dict(type='ExponentialMovingAverage', momentum=0.005))

train_dataloader = dict(
    batch_size=16,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(
        type='BasicImageDataset',
        data_root='data/photos',
        data_prefix=dict(gt=''),
        recursive=True,
        pipeline=[
            dict(type='LoadImageFromFile', key='gt'),
            dict(type='Resize', keys='gt', scale=(size, size)),
            dict(type='PackInputs')
        ]))
train_cfg = dict(by_epoch=False, max_iters=10_000)
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='Adam', lr=0.0005, betas=(0.0, 0.99))),
    discriminator=dict(optimizer=dict(type='Adam', lr=0.002, betas=(0.0, 0.99))))

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=100, log_metric_by_epoch=False),
    checkpoint=dict(type='CheckpointHook', interval=1000, by_epoch=False))
log_processor = dict(type='LogProcessor', by_epoch=False)
model_wrapper_cfg = dict(type='MMSeparateDistributedDataParallel', broadcast_buffers=False)
randomness = dict(seed=0, diff_rank_seed=True)
