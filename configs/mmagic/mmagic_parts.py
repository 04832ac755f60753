_base_ = ['../stransgan/quickstart.py']

# mmagic's data set, discriminator and metrics in our training. Name the images with --data.
train_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type='mmagic.BasicImageDataset',
        data_root='data/photos',
        data_prefix=dict(gt=''),
        recursive=True,
        pipeline=[
            dict(type='LoadImageFromFile', key='gt'),
            dict(type='Resize', keys='gt', scale=(32, 32)),
            dict(type='PackInputs')
        ]))
model = dict(discriminator=dict(_delete_=True, type='mmagic.StyleGAN2Discriminator'))
optim_wrapper = dict(discriminator=dict(optimizer=dict(type='Adam', lr=0.002)))
val_evaluator = dict(metrics=['FrechetDistance', 'mmagic.SWD', 'mmagic.MS_SSIM'])
