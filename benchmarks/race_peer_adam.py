_base_ = ['./race_peer.py']

# The same networks with Adam on both sides, which is how StyleGAN2 is trained.
optim_wrapper = dict(discriminator=dict(optimizer=dict(type='Adam', lr=0.03)))
