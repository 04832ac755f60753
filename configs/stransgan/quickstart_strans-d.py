_base_ = ['./quickstart.py']

# The quickstart against a small STrans-D.
model = dict(
    discriminator=dict(
        type='STransDiscriminator', num_heads=2, attention=dict(type='SwinAttention')))
