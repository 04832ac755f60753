_base_ = ['../stransgan/quickstart.py']

# The paper's comparisons at a size that a CPU can train: the quickstart, with the paper's
# upsampling and with local attention at both 16x16 and 32x32.
model = dict(generator=dict(widths=[64, 64, 32, 16], depths=[1, 1, 2, 2], upsamplers='bilinear'))
train_cfg = dict(max_iters=600, val_interval=300)
val_evaluator = dict(extractor=dict(type='Timm', model='resnet18.a1_in1k', size=64))
