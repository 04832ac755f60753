_base_ = ['./race.py']

# The generator all but ignores the pixel discriminator.
model = dict(extra_discriminators=dict(features=dict(weight=100)))
