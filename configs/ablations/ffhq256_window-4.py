_base_ = ['../stransgan/ffhq256.py']

# Table 4(a), window size 4. Paper FID 4.98.
model = dict(generator=dict(attention=dict(window_size=4)))
