_base_ = ['../configs/stransgan/quickstart.py']

# The quickstart for five minutes, scored by a small ResNet.
val_evaluator = dict(extractor=dict(type='Timm', model='resnet18.a1_in1k', size=64), num_real=5000)
train_cfg = dict(max_iters=100_000, max_minutes=5, val_interval=1000)
