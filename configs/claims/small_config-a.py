_base_ = ['./small_config-c.py']

# Table 3(b), config-a with IN.
model = dict(generator=dict(placement='config-a'))
