_base_ = ['../stransgan/cifar10.py']

# Table 3(b), config-c with LN. Paper FID 3.99.
model = dict(generator=dict(placement='config-c', norm=dict(type='AdaLN')))
