_base_ = ['../stransgan/ffhq256.py']

# Table 4(a), window size 2. Paper FID 11.35.
model = dict(generator=dict(attention=dict(window_size=2)))
