_base_ = ['../configs/stransgan/quickstart.py']

# The quickstart, scored by a small ResNet.
val_evaluator = dict(extractor=dict(type='Timm', model='resnet18.a1_in1k', size=64), num_real=5000)
