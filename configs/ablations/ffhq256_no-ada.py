_base_ = ['../stransgan/ffhq256.py']

# Table 5, without ADA. Paper FID 5.24.
model = dict(augment=None)
