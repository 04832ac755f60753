_base_ = ['../_base_/claims.py']

# Table 3(a), "MultiAxis".
model = dict(generator=dict(attention=dict(type='MultiAxisAttention')))
