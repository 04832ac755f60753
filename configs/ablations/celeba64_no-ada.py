_base_ = ['../stransgan/celeba64.py']

# Table 5, without ADA. Paper FID 2.41.
model = dict(augment=None)
