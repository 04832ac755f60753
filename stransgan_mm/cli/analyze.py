"""Draw the paper's diagnostic figures. Each plot's numbers go beside it as JSON."""
from argparse import ArgumentParser, Namespace

from .arguments import CHECKPOINT_HELP, add_config_options, add_imports, add_size


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest='kind', required=True)

    def add(name: str, about: str, inputs: str) -> ArgumentParser:
        kind = kinds.add_parser(name, help=about, description=about)
        kind.add_argument('inputs', nargs='+', help=inputs)
        kind.add_argument('--out', metavar='FILE.png', help=f'by default {name}.png')
        add_imports(kind)
        return kind

    ratio = add('norm-ratio', 'shortcut against branch in every block: Figs. 4(c), 5(d)',
                CHECKPOINT_HELP)
    ratio.add_argument('--network', choices=['generator', 'discriminator'], default='generator')
    ratio.add_argument('--data', help='images for the discriminator; by default, generated ones')
    attention = add('attention', 'attention distance and strongest keys: Figs. 3(c), 3(d)',
                    CHECKPOINT_HELP)
    attention.add_argument('--resolution', type=int, help='the stage; by default, the last')
    attention.add_argument('--seed', type=int, default=0, help='of the picture under the arrows')
    for kind in ratio, attention:
        kind.add_argument('--samples', type=int, default=64)
    add('curves', "scores, losses and ADA's r and p: Figs. 7(b), 7(c)", 'a work directory')
    flops = add('flops', 'parameters and FLOPs: Table 4(b)', 'a config')
    add_size(flops)
    add_config_options(flops)


def run(args: Namespace) -> None:
    from ..apis import analyze
    from ..config import load_config, parse_options
    from ..config.load import import_modules

    import_modules(args.imports)
    if args.kind == 'norm-ratio':
        analyze.norm_ratio(args.inputs, args.out, args.network, args.samples, args.data)
    elif args.kind == 'attention':
        analyze.attention(args.inputs, args.out, args.resolution, args.samples, args.seed)
    elif args.kind == 'curves':
        analyze.curves(args.inputs, args.out)
    else:
        options = parse_options(args.cfg_options)
        configs = {path: load_config(path, size=args.size, options=options) for path in args.inputs}
        for path, networks in analyze.flops(configs, args.out).items():
            for name, counts in networks.items():
                print(f"{path} {name}: {counts['parameters']:,} parameters, "
                      f"{counts['flops'] / 1e9:.2f} GFLOP an image")
    print(f'Wrote {args.out or args.kind + ".png"}, and its numbers beside it as .json')
