_base_ = ['../stransgan/celeba64.py']

# R3GAN's objective: the relativistic loss, with R1 and R2 in every step.
model = dict(
    loss=dict(type='RelativisticLoss'),
    regularizers=dict(r1=dict(interval=1), r2=dict(type='R2', gamma=1.0)))
