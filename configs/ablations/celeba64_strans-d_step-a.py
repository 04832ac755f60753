_base_ = ['./celeba64_strans-d_step-b.py']

# Fig. 7(a), step (a): step (b) with a patch embedding.
model = dict(discriminator=dict(tokenizer='patch'))
