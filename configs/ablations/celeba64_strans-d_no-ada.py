_base_ = ['../stransgan/celeba64_strans-d.py']

# Table 5, without ADA. Paper FID 3.32.
model = dict(augment=None)
