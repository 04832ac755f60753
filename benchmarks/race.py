_base_ = ['../configs/stransgan/custom.py']

# custom.py, scored at its end by two networks that it does not train against.
model_size = 'small'
train_cfg = dict(val_interval=1_000_000)
val_evaluator = dict(
    metrics=[
        dict(type='FrechetDistance'),
        dict(
            type='FrechetDistance',
            extractor=dict(type='Timm', model='inception_v3.tv_in1k', size=139))
    ],
    num_samples=500)
