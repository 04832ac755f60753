_base_ = ['../stransgan/cifar10.py']

# Table 5, without ADA. Paper FID 4.07.
model = dict(augment=None)
