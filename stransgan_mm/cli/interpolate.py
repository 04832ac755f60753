"""Walk between seeds, saved latents or classes, as a strip or a video."""
from argparse import ArgumentParser, Namespace

from ..utils.files import with_suffix
from .arguments import add_generator, add_latents, add_scale, generator_of, latents_of


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0-3')
    parser.add_argument('--out', required=True, metavar='FILE.png|.mp4|.gif')
    parser.add_argument(
        '--steps',
        type=int,
        help='frames from one key to the next; by default 6 in a strip, 40 in a video')
    parser.add_argument('--loop', action='store_true', help='end back at the first key')
    parser.add_argument('--fps', type=int, default=25)
    add_scale(parser, default=None)


def run(args: Namespace) -> None:
    from ..apis import interpolate, save_grid, save_video
    from ..storage.outputs import check_outputs

    out = with_suffix(args.out, '.png', '.mp4', '.gif')
    generator = generator_of(args)
    check_outputs([out], inputs=[*generator.inputs, *(args.latents or ())])
    keys = latents_of(args, generator)
    if out.suffix.lower() == '.png':
        frames = interpolate(generator, keys, 6 if args.steps is None else args.steps, args.loop)
        save_grid(frames, out, len(frames), 1 if args.scale is None else args.scale, args.smooth)
    else:
        save_video(generator, keys, out, 40 if args.steps is None else args.steps, args.loop,
                   args.fps, args.scale, args.smooth)
    print(f'Wrote {out}')
