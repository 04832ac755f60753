_base_ = ['../stransgan/celeba64.py']

# Table 4(a), window size 2. Paper FID 7.92.
model = dict(generator=dict(attention=dict(window_size=2)))
