_base_ = ['../_base_/claims.py']

# Table 3(b), config-c with IN. It has no blocks at 32x32, to save time.
model = dict(
    generator=dict(
        depths=[2, 2, 2, 0],
        upsamplers='smooth_shuffle',
        num_classes=10,
        class_dim=32,
        norm=dict(type='AdaIN'),
        placement='config-c'),
    discriminator=dict(num_classes=10))
