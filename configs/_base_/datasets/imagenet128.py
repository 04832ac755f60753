_base_ = ['./fid50k.py']

# BigGAN's preparation: a centre crop and a bilinear resize.
train_dataloader = dict(
    batch_size=32,
    num_workers=4,
    dataset=dict(
        type='ImageDataset',
        path='data/imagenet/train',
        size=128,
        channels=3,
        resample='bilinear',
        as_stored=True))
val_evaluator = dict(metrics=['FrechetDistance', 'InceptionScore'])
