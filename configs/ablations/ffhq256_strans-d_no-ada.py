_base_ = ['../stransgan/ffhq256_strans-d.py']

# Table 5, without ADA. Paper FID 6.22.
model = dict(augment=None)
