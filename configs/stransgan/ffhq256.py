_base_ = [
    '../_base_/models/strans-g_stylegan2-d.py',
    '../_base_/datasets/ffhq256.py',
    '../_base_/schedules/adam_25m.py',
    '../_base_/default_runtime.py',
]

# Table 2(b), with the tuned windows of Table 4(a), from 16x16 to 256x256. They are Swin's:
# another kind of attention takes its own.
model = dict(
    generator=dict(size=256, attention=dict(window_size=dict(SwinAttention=[8, 8, 8, 4, 4]))),
    discriminator=dict(size=256),
    data_preprocessor=dict(mirror=True))
