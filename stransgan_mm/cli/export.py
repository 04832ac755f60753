"""Export the EMA generator as .safetensors or ONNX."""
from argparse import ArgumentParser, Namespace

from .arguments import add_generator


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    parser.add_argument('--out', required=True, metavar='FILE.safetensors|FILE.onnx')


def run(args: Namespace) -> None:
    from ..apis import export
    from ..config.load import import_modules

    import_modules(args.imports)
    export(args.checkpoint, args.out)
    print(f'Wrote {args.out}')
