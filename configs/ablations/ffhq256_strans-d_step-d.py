_base_ = ['../stransgan/ffhq256_strans-d.py']

# Fig. 7(a), step (d): step (e) without skip-proj.
model = dict(discriminator=dict(skip_proj=False))
