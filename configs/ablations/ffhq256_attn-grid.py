_base_ = ['../stransgan/ffhq256.py']

# Table 3(a), "Grid": 16x16 windows with no link between them. Paper FID 6.52.
model = dict(generator=dict(attention=dict(type='GridAttention')))
