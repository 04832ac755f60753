_base_ = ['../stransgan/custom.py']

# The quickstart's recipe for your own images, at a quarter of its rates. It was tried for minutes
# on narrow networks: it helped at 32x32, and gave no clear gain at 64x64 (docs/results.md).
model = dict(generator=dict(upsamplers='smooth_shuffle', init='unit'), updates='simultaneous')
optim_wrapper = dict(
    generator=dict(optimizer=dict(type='SOAP', lr=0.0005, max_side=512, interval=50)),
    discriminator=dict(optimizer=dict(type='SOAP', lr=0.005, max_side=512, interval=50)))
