_base_ = ['../stransgan/cifar10.py']

# Table 3(b), config-a with IN. Paper FID 5.78.
model = dict(generator=dict(placement='config-a', norm=dict(type='AdaIN')))
