_base_ = ['./custom_narrow_adam.py']

# The same with the paper's generator, but for the start that a narrow one needs.
preset = 'paper'
model = dict(generator=dict(upsamplers='bilinear', init='unit'))
