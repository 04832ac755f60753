_base_ = ['../stransgan/celeba64.py']

# Table 3(a), "MultiAxis": HiT's attention and block sizes. Paper FID 3.60.
model = dict(generator=dict(attention=dict(type='MultiAxisAttention')))
