"""Networks for a config that leaves them open. A config picks one set by ``preset``."""

from .model_sizes import CONV_FROM

PRESETS: dict[str, dict] = dict(
    paper=dict(generator=dict(), discriminator=dict(type='StyleGAN2Discriminator')),
    # Our recipe: the noise steers every block through AdaIN, and convolutions make the last
    # doublings. docs/results.md has the reasons.
    hybrid=dict(
        generator=dict(
            mapping_depth=2,
            norm=dict(type='AdaIN'),
            placement='config-a',
            adaptive_rgb=True,
            upsamplers='smooth_shuffle',
            init='fan_in',
            conv_from=CONV_FROM),
        discriminator=dict(type='StridedDiscriminator')))
WIDTHS = [512, 512, 512, 512, 128, 128, 128, 64, 32]  # From 64 to 256 they are the paper's.


def preset_layers(name: str) -> list[dict]:
    """What a preset says of the two networks. The last layer suits any kind of discriminator."""
    generator = dict(type='STransGenerator', attention=dict(type='SwinAttention'))
    preset = PRESETS[name]
    return [
        preset | dict(generator=generator | preset['generator']),
        dict(discriminator=dict(mbstd_group=4))
    ]


def generator_shape(resolution: int) -> dict:
    if resolution <= 32:
        return dict(
            widths=[256, 256, 256, 64], upsamplers=['bilinear', 'bilinear', 'pixel_shuffle'])
    return dict(widths=WIDTHS[:resolution.bit_length() - 2])


def channel_base(resolution: int) -> int:
    return 2048 if resolution <= 32 else 16384 if resolution < 512 else 32768
