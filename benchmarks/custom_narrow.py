_base_ = ['../configs/beyond/custom_quick.py']

# custom_quick.py, with networks that a CPU can train.
train_dataloader = dict(num_workers=0, dataset=dict(path='builtin:fashion-mnist'))
model = dict(
    generator=dict(
        num_classes=0,
        noise_size=64,
        widths=[128, 128, 64, 32, 16],
        depths=[1, 1, 2, 1, 0],
        num_heads=[4, 4, 2, 1]),
    discriminator=dict(channel_base=512, max_channels=64))
train_cfg = dict(total_batch=16, max_iters=400)
val_evaluator = dict(
    extractor=dict(type='Timm', model='resnet18.a1_in1k', size=64), num_samples=1000)
