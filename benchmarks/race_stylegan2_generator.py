_base_ = ['./race.py']

custom_imports = dict(imports=['stylegan2_peer'])
model_size = 'auto'
model = dict(
    generator=dict(_delete_=True, type='PeerGenerator', noise_size=64, widths=[64, 64, 64, 32, 16]),
    discriminator=dict(channel_base=1024, max_channels=64),
    extra_discriminators=dict(features=dict(discriminator=dict(width=96))))
optim_wrapper = dict(
    generator=dict(optimizer=dict(_delete_=True, type='Adam', lr=0.01, betas=(0.0, 0.99))))
