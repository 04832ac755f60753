_base_ = ['./race.py']

train_cfg = dict(cooldown=0)
