_base_ = ['./fid50k.py']

# The images that --data names.
train_dataloader = dict(dataset=dict(type='ImageDataset', path=None, size=128))
