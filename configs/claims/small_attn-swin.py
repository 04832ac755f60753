_base_ = ['../_base_/claims.py']

# Table 3(a), "Swin".
model = dict(generator=dict(attention=dict(type='SwinAttention')))
