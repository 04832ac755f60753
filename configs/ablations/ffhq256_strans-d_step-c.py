_base_ = ['./ffhq256_strans-d_step-d.py']

# Fig. 7(a), step (c): step (d) with GELU, and no closing activations.
model = dict(discriminator=dict(act_cfg=dict(_delete_=True, type='GELU'), closing_act=False))
