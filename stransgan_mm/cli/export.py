"""Export the EMA generator as .safetensors, as ONNX, or as a folder for the Hugging Face Hub."""
from argparse import ArgumentParser, Namespace

from .arguments import add_generator


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    parser.add_argument('--out', required=True, metavar='FILE.safetensors|FILE.onnx|DIR')
    parser.add_argument(
        '--from-styles',
        action='store_true',
        help='an ONNX model that takes the styles of edited latents, in place of noise')
    hub = parser.add_argument_group('for a folder')
    hub.add_argument(
        '--scores',
        metavar='FILE.json',
        help="from test --out, for the model card; by default, the run's own for this checkpoint")
    hub.add_argument('--push', metavar='OWNER/NAME', help='also upload it to this Hub repository')
    hub.add_argument('--public', action='store_true', help='a new repository is otherwise private')


def run(args: Namespace) -> None:
    from ..apis import export
    from ..config.load import import_modules

    import_modules(args.imports)
    options = {name: getattr(args, name) for name in ('from_styles', 'scores', 'push', 'public')}
    export(args.checkpoint, args.out, **options)
    print(f'Wrote {args.out}' + (f', and uploaded it to {args.push}' if args.push else ''))
