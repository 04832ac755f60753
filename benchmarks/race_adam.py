_base_ = ['./race.py']

adam = dict(_delete_=True, type='Adam', betas=(0.0, 0.99))
optim_wrapper = dict(
    generator=dict(optimizer=adam),
    discriminator=dict(optimizer=dict(adam, lr=0.01)),
    features=dict(optimizer=dict(adam, lr=0.002)))
