_base_ = ['../stransgan/celeba64.py']

# Balanced consistency regularisation in place of ADA.
model = dict(augment=None, regularizers=dict(bcr=dict(type='BCR', weight=10.0)))
