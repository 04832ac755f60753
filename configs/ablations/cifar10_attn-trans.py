_base_ = ['../stransgan/cifar10.py']

# Table 3(a), "Trans": global attention everywhere. Paper FID 4.01.
model = dict(generator=dict(attention=dict(type='GlobalAttention')))
