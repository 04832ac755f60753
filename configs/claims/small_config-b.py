_base_ = ['./small_config-c.py']

# Table 3(b), config-b with IN.
model = dict(generator=dict(placement='config-b'))
