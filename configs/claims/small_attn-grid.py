_base_ = ['../_base_/claims.py']

# Table 3(a), "Grid", with windows of 8 where the paper has 16.
model = dict(generator=dict(attention=dict(type='GridAttention', window_size=8)))
