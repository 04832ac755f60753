_base_ = ['../stransgan/celeba64.py']

# Table 3(a), "Trans": global attention everywhere. Paper FID 3.77.
model = dict(generator=dict(attention=dict(type='GlobalAttention')))
