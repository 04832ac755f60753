_base_ = ['./custom_narrow.py']

# The same with Adam in place of SOAP.
optim_wrapper = dict(
    generator=dict(optimizer=dict(_delete_=True, type='Adam', lr=0.001, betas=(0.0, 0.99))),
    discriminator=dict(optimizer=dict(_delete_=True, type='Adam', lr=0.01, betas=(0.0, 0.99))))
