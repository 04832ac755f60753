_base_ = ['../stransgan/imagenet128.py']

# Fig. 9(a): AdaIN-T on ImageNet.
model = dict(generator=dict(norm=dict(type='AdaIN')))
