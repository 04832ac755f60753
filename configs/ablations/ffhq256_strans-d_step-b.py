_base_ = ['./ffhq256_strans-d_step-c.py']

# Fig. 7(a), step (b): step (c) without the multiplier, and so with a small lr.
model = dict(discriminator=dict(multiplier=1.0))
optim_wrapper = dict(discriminator=dict(optimizer=dict(lr=0.0001)))
