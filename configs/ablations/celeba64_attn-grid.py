_base_ = ['../stransgan/celeba64.py']

# Table 3(a), "Grid": 16x16 windows with no link between them. Paper FID 3.63.
model = dict(generator=dict(attention=dict(type='GridAttention')))
