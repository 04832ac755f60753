_base_ = ['./custom.py']

# Your own images, with no pretrained weights and so no download. It learns more slowly.
model = dict(extra_discriminators=dict(features=None))
# A distance on pixels. It is not FID, and is not comparable with it.
val_evaluator = dict(extractor=dict(type='Pixels'))
