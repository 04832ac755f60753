"""OpenMMLab's habits that a GAN here cannot follow. Each is refused with what to use instead."""
from ..errors import UserError
from ..utils.settings import ABSENT, dotted, get_at, leaves

BATCH = ('train_cfg.total_batch is the batch, and accumulation makes it up from '
         'train_dataloader.batch_size')
SETTINGS = dict(
    model_wrapper_cfg='the optimiser wrapper keeps the ranks in step, so remove it',
    auto_scale_lr=f'the rates need no scaling, since {BATCH} on any number of devices',
    compile='use model.compile',
    activation_checkpointing='use model.generator.recompute_from',
    from_scratch='put its settings in `model`, or set preset=paper to go without our generator')
COMPONENTS = dict(
    OptimWrapper='leave `type` out, for GANOptimWrapper, which also averages over the ranks',
    AmpOptimWrapper='leave `type` out, and use --amp or model.precision=bf16',
    ApexOptimWrapper='leave `type` out, and use --amp or model.precision=bf16',
    DefaultOptimWrapperConstructor='use GANOptimWrapperConstructor',
    MultiOptimWrapperConstructor='use GANOptimWrapperConstructor',
    CheckpointHook='use GANCheckpointHook, which saves before it deletes',
    EMAHook='use model.ema, which averages the generator alone',
    DefaultSampler='leave the sampler out, for SeekableSampler, which resumes at once',
    InfiniteSampler='leave the sampler out, for SeekableSampler, which resumes at once',
    IterBasedTrainLoop='use GANTrainLoop',
    EpochBasedTrainLoop='use GANTrainLoop with max_iters',
    ValLoop='use GANValLoop',
    TestLoop='use GANTestLoop')


def refuse_setting(name: str) -> None:
    if name in SETTINGS:
        raise UserError(f'{name} is not supported: {SETTINGS[name]}.')


def refuse_habits(settings: dict) -> None:
    for name, value in settings.items():
        is_off = value in (None, False) or get_at(value, ('enable', )) is False
        if not is_off or name == 'from_scratch':
            refuse_setting(name)
    for key, value in leaves(settings, into_lists=True):
        if key[-1] in ('type', 'constructor') and str(value) in COMPONENTS:
            raise UserError(f'{value} in {dotted(key)} is not supported: {COMPONENTS[value]}.')
        if key[0] == 'optim_wrapper' and key[-1] == 'accumulative_counts' and value != 1:
            raise UserError(f'{dotted(key)} is not supported: {BATCH}.')
    _check_log_processor(settings)


def _check_log_processor(settings: dict) -> None:
    processor = settings.get('log_processor') or {}
    if processor.get('by_epoch'):
        raise UserError('A GAN trains by iteration: set log_processor.by_epoch=False.')
    logger = get_at(settings, ('default_hooks', 'logger', 'type'))
    others = [hook for hook in settings.get('custom_hooks') or () if 'Logger' in str(hook)]
    if set(processor) - {'type', 'by_epoch'} and logger in ('ProgressHook', ABSENT) and not others:
        raise UserError("log_processor shapes the lines of MMEngine's logger only: set "
                        'default_hooks.logger.type=LoggerHook, or remove it.')
