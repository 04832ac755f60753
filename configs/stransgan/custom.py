_base_ = [
    '../_base_/datasets/fid50k.py',
    '../_base_/schedules/adam_25m.py',
    '../_base_/default_runtime.py',
]

# For your own images: tools/train.py configs/stransgan/custom.py --data photos --size 128
#
# What is left out here comes from the networks in `load_from`, or else from the preset and the
# data, and is printed. Set any of it, and yours is used. The preset and SOAP depart from the
# paper, for the reasons in docs/results.md; ./custom_paper.py does not.
preset = 'self-modulated'
train_dataloader = dict(num_workers=2, dataset=dict(type='ImageDataset', path=None, size=128))
model = dict(
    type='GAN',
    generator=dict(type='STransGenerator', attention=dict()),
    discriminator=dict(),
    loss=dict(type='NonSaturatingLoss'),
    regularizers=dict(r1=dict(type='R1', interval=16)),
    augment=dict(type='ADA'),
    ema=dict(rampup=0.05),
    # Set it where a mirror image is as good as the original, as with faces but not text.
    data_preprocessor=dict(mirror=False))
optim_wrapper = dict(
    generator=dict(optimizer=dict(type='SOAP', lr=0.0003, max_side=512, interval=50)),
    discriminator=dict(optimizer=dict(type='SOAP', lr=0.004, max_side=512, interval=50)))
train_cfg = dict(val_interval=5000)
val_evaluator = dict(num_samples=10_000)
default_hooks = dict(
    samples=dict(interval=500), curves=dict(interval=500), checkpoint=dict(interval=500))
