_base_ = [
    '../_base_/datasets/custom.py',
    '../_base_/schedules/adam_25m.py',
    '../_base_/default_runtime.py',
]

# Your own images, with the paper's generator, discriminator and Adam. It needs a GPU, and days.
preset = 'paper'
train_dataloader = dict(num_workers=2)
model = dict(
    type='GAN',
    generator=dict(type='STransGenerator', attention=dict()),
    discriminator=dict(),
    loss=dict(type='NonSaturatingLoss'),
    regularizers=dict(r1=dict(type='R1', interval=16)),
    augment=dict(type='ADA'),
    ema=dict(rampup=0.05),
    data_preprocessor=dict(mirror=False))
train_cfg = dict(val_interval=5000)
val_evaluator = dict(num_samples=10_000)
default_hooks = dict(
    samples=dict(interval=500), curves=dict(interval=500), checkpoint=dict(interval=500))
