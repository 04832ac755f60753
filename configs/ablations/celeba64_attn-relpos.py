_base_ = ['../stransgan/celeba64.py']

# Table 3(a), "+Rel. Pos.": global, with a relative position bias. Paper FID 3.70.
model = dict(
    generator=dict(
        attention=dict(type='GlobalAttention', rel_pos=True),
        global_attention=dict(type='GlobalAttention', rel_pos=True)))
