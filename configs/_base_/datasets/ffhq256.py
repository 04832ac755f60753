_base_ = ['./fid50k.py']

# NVIDIA's scores at 256 are on images shrunk with a box filter.
train_dataloader = dict(
    batch_size=8,
    num_workers=2,
    dataset=dict(
        type='ImageDataset', path='data/ffhq', size=256, channels=3, resample='box',
        as_stored=True))
val_evaluator = dict(num_real=50_000)
