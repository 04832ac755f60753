_base_ = ['../stransgan/cifar10.py']

# Table 3(b), config-b with LN. Paper FID 13.30.
model = dict(generator=dict(placement='config-b', norm=dict(type='AdaLN')))
