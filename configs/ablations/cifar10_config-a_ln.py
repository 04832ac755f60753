_base_ = ['../stransgan/cifar10.py']

# Table 3(b), config-a with LN. Paper FID 4.94.
model = dict(generator=dict(placement='config-a', norm=dict(type='AdaLN')))
