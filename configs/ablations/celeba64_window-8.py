_base_ = ['../stransgan/celeba64.py']

# Table 4(a), window size 8. Paper FID 2.85.
model = dict(generator=dict(attention=dict(window_size=8)))
