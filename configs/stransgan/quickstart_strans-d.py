_base_ = ['./quickstart.py']

# The quickstart against a small STrans-D.
model = dict(
    discriminator=dict(
        type='STransDiscriminator', num_heads=2, attention=dict(type='SwinAttention')),
    regularizers=dict(r1=dict(gamma=0.1)))
optim_wrapper = dict(discriminator=dict(optimizer=dict(lr=0.01)))
