_base_ = ['./small_strans-d_step-e.py']

# Fig. 7(a), step (d): step (e) without skip-proj.
model = dict(discriminator=dict(skip_proj=False))
