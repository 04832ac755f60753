_base_ = ['./race.py']

# Transformer blocks up to 32x32, and a pixel shuffle to 64x64.
model = dict(generator=dict(conv_from=None, depths=[1, 1, 2, 1, 0], num_heads=[4, 2, 2, 1]))
