_base_ = ['../stransgan/ffhq256.py']

# Table 3(a), "MultiAxis": HiT's attention and block sizes. Paper FID 5.63.
model = dict(generator=dict(attention=dict(type='MultiAxisAttention')))
