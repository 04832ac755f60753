_base_ = ['../stransgan/celeba64.py']

# Table 4(a), window size 16. Paper FID 3.51.
model = dict(generator=dict(attention=dict(window_size=16)))
