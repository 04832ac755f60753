# STrans-G. A list has one value for each stage, and its last value goes on.
model = dict(
    type='GAN',
    generator=dict(
        type='STransGenerator',
        out_channels=3,
        num_classes=0,
        noise_size=256,
        widths=[512, 512, 512, 512, 128],  # From 4x4.
        upsamplers=['bilinear', 'bilinear', 'bilinear', 'pixel_shuffle', 'bilinear'],
        depths=2,
        num_heads=4,
        mlp_ratio=2,
        local_from=16,
        attention=dict(type='SwinAttention'),
        bf16_from=64))  # As StyleGAN2 has half precision at its highest resolutions.
