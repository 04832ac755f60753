_base_ = ['../stransgan/cifar10.py']

# Table 3(b), config-b with IN. Paper FID 10.14.
model = dict(generator=dict(placement='config-b', norm=dict(type='AdaIN')))
