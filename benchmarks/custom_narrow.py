_base_ = ['../configs/stransgan/custom.py']

# custom.py, with networks that a CPU can train, and the higher rates that narrow networks need.
train_dataloader = dict(num_workers=0, dataset=dict(path='builtin:fashion-mnist'))
model = dict(
    generator=dict(
        num_classes=0,
        noise_size=64,
        widths=[64, 64, 32, 16],
        depths=[1, 1, 2, 1, 0],
        num_heads=[4, 2, 1]),
    discriminator=dict(channel_base=512, max_channels=64),
    precision='fp32')
optim_wrapper = dict(
    generator=dict(optimizer=dict(lr=0.001, max_side=300, interval=20)),
    discriminator=dict(optimizer=dict(lr=0.01, max_side=300, interval=20)))
train_cfg = dict(total_batch=16, max_iters=700, val_interval=350)
val_evaluator = dict(
    extractor=dict(type='Timm', model='resnet18.a1_in1k', size=64), num_samples=1000, num_real=5000)
