_base_ = ['./fid50k.py']

# The paper names no crop. This is NVIDIA's, which it follows elsewhere.
train_dataloader = dict(
    batch_size=32,
    num_workers=2,
    dataset=dict(
        type='ImageDataset',
        path='data/celeba',
        size=64,
        channels=3,
        crop='celeba128',
        resample='box',
        as_stored=True))
val_evaluator = dict(num_real=50_000)
