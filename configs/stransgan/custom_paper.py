_base_ = ['./custom.py']

# Your own images, with the paper's generator and its Adam.
preset = 'paper'
optim_wrapper = dict(
    generator=dict(optimizer=dict(_delete_=True, type='Adam', lr=0.0001, betas=(0.0, 0.99))),
    discriminator=dict(optimizer=dict(_delete_=True, type='Adam', lr=0.002, betas=(0.0, 0.99))))
