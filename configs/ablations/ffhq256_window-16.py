_base_ = ['../stransgan/ffhq256.py']

# Table 4(a), window size 16. Paper FID 6.14.
model = dict(generator=dict(attention=dict(window_size=16)))
