_base_ = ['./race.py']

# StyleGAN2's generator against our pixel discriminator alone, both under Adam.
custom_imports = dict(imports=['stylegan2_peer'])
model = dict(
    generator=dict(_delete_=True, type='PeerGenerator', noise_size=64, widths=[64, 64, 64, 32, 16]),
    discriminator=dict(channel_base=1024, max_channels=64),
    extra_discriminators=dict(features=None))
model_size = 'auto'
train_cfg = dict(cooldown=0)
optim_wrapper = dict(
    generator=dict(optimizer=dict(_delete_=True, type='Adam', lr=0.01, betas=(0.0, 0.99))),
    discriminator=dict(optimizer=dict(_delete_=True, type='Adam', lr=0.01, betas=(0.0, 0.99))))
