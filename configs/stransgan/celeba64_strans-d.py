_base_ = ['./celeba64.py']

# Section 4.2: STrans-D with every step of Fig. 7(a).
model = dict(
    discriminator=dict(
        _delete_=True,
        type='STransDiscriminator',
        size=64,
        in_channels=3,
        num_classes=0,
        channel_base=16384,
        attention=dict(type='SwinAttention'),
        tokenizer='conv',
        multiplier=0.1,
        act_cfg=dict(type='LeakyReLU', negative_slope=0.2),
        closing_act=True,
        skip_proj=True))
