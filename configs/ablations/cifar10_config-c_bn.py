_base_ = ['../stransgan/cifar10.py']

# Fig. 9(a): AdaBN-T on CIFAR-10.
model = dict(generator=dict(norm=dict(type='AdaBN')))
