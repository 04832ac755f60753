default_scope = 'stransgan_mm'
runner_type = 'GANRunner'

default_hooks = dict(
    logger=dict(type='ProgressHook', interval=100),
    health=dict(type='HealthHook'),
    overfitting=dict(type='OverfittingHook'),
    samples=dict(type='SampleGridHook', interval=2000),
    curves=dict(type='CurvesHook', interval=2000),
    checkpoint=dict(type='GANCheckpointHook', interval=2000, max_keep_ckpts=3),
    param_scheduler=dict(type='ParamSchedulerHook'))

visualizer = dict(type='Visualizer', vis_backends=[dict(type='TensorboardVisBackend')])
env_cfg = dict(cudnn_benchmark=True)
log_level = 'INFO'

randomness = dict(seed=None)  # None draws a seed, which the log and checkpoints record.
load_from = None
resume = False
