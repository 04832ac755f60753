# 25 million images. Lazy R1 scales the discriminator's lr by 16 / 17, and its betas to match.
train_cfg = dict(type='GANTrainLoop', total_batch=64, max_iters=390_625, val_interval=10_000)
optim_wrapper = dict(
    constructor='GANOptimWrapperConstructor',
    generator=dict(optimizer=dict(type='Adam', lr=0.0001, betas=(0.0, 0.99))),
    discriminator=dict(optimizer=dict(type='Adam', lr=0.002, betas=(0.0, 0.99))))
