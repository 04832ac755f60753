_base_ = ['./race.py']

model = dict(extra_discriminators=dict(features=None))
