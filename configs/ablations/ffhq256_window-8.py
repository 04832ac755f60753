_base_ = ['../stransgan/ffhq256.py']

# Table 4(a), window size 8. Paper FID 5.23.
model = dict(generator=dict(attention=dict(window_size=8)))
