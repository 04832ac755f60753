_base_ = ['../stransgan/imagenet128.py']

# Fig. 9(a): AdaLN-T on ImageNet.
model = dict(generator=dict(norm=dict(type='AdaLN')))
