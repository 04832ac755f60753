_base_ = ['./race_ours.py']

# StyleGAN2's generator and its optimiser. The discriminator and its training are ours.
custom_imports = dict(imports=['stylegan2_peer'])
model = dict(
    generator=dict(
        _delete_=True, type='PeerGenerator', num_classes=0, noise_size=64, widths=[64, 64, 32, 16]))
optim_wrapper = dict(generator=dict(optimizer=dict(type='Adam', lr=0.01)))
train_cfg = dict(max_minutes=10, val_interval=2000)
