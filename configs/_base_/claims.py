_base_ = ['./small.py']

# The paper's comparisons at a size that a CPU can train, with the paper's upsampling and with
# local attention at both 16x16 and 32x32.
model = dict(generator=dict(depths=[1, 1, 2, 2], upsamplers='bilinear'))
train_cfg = dict(max_iters=600, val_interval=300)
val_evaluator = dict(extractor=dict(type='Timm', model='resnet18.a1_in1k', size=64))
