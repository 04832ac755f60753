_base_ = ['../stransgan/celeba64.py']

# DiffAugment in place of ADA.
model = dict(augment=dict(type='DiffAugment'))
