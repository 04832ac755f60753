_base_ = ['../stransgan/cifar10.py']

# Table 3(a), "MultiAxis": HiT's attention and block sizes. Paper FID 3.22.
model = dict(generator=dict(attention=dict(type='MultiAxisAttention')))
