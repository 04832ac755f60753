_base_ = ['../_base_/small.py']

# A small STrans-G that learns the built-in Fashion-MNIST in minutes on a CPU.
# The noise steers every block through AdaIN, which is called self-modulation.
model = dict(
    generator=dict(
        mapping_depth=2,
        norm=dict(type='AdaIN'),
        placement='config-a',
        adaptive_rgb=True,
        init='fan_in'),
    regularizers=dict(r1=dict(gamma=0.3)))
train_cfg = dict(max_iters=3500)
optim_wrapper = dict(generator=dict(optimizer=dict(lr=0.0012)))
