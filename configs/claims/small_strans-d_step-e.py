_base_ = ['../_base_/claims.py']

# Fig. 7(a), step (e): STrans-D with skip-proj, against a generator with no blocks at 32x32.
model = dict(
    generator=dict(depths=[1, 1, 2, 0], upsamplers='smooth_shuffle'),
    discriminator=dict(type='STransDiscriminator', num_heads=2, skip_proj=True),
    regularizers=dict(r1=dict(gamma=0.1)))
optim_wrapper = dict(discriminator=dict(optimizer=dict(lr=0.01)))
