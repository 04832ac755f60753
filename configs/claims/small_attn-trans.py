_base_ = ['../_base_/claims.py']

# Table 3(a), "Trans": global attention everywhere.
model = dict(generator=dict(attention=dict(type='GlobalAttention')))
