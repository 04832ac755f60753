_base_ = [
    '../_base_/models/strans-g_stylegan2-d.py',
    '../_base_/datasets/celeba64.py',
    '../_base_/schedules/adam_25m.py',
    '../_base_/default_runtime.py',
]

# Table 2(a). The paper trains it as it does FFHQ.
model = dict(
    generator=dict(size=64), discriminator=dict(size=64), data_preprocessor=dict(mirror=True))
