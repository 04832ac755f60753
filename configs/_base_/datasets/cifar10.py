_base_ = ['./fid50k.py']

train_dataloader = dict(
    batch_size=32,
    num_workers=2,
    dataset=dict(type='ImageDataset', path='data/cifar-10-python.tar.gz', size=32, channels=3))
val_evaluator = dict(metrics=['FrechetDistance', 'InceptionScore'])
