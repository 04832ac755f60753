"""Play with a generator in the browser, and watch its run."""
import atexit
import gc
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from ..errors import UserError
from .arguments import add_generator


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    parser.add_argument('--port', type=int, help='by default, the first free one from 7860')
    parser.add_argument(
        '--host',
        default='127.0.0.1',
        help='the address to listen on; whoever can reach it can use the studio')
    parser.add_argument('--no-browser', action='store_true', help='only print the address')
    parser.add_argument(
        '--keep', metavar='DIR', help='the folder for favourites and named directions')
    parser.add_argument(
        '--data', metavar='PATH', help='for nearest images; by default, where it trained from')
    parser.add_argument(
        '--device',
        choices=['cpu', 'cuda'],
        help='by default a GPU if there is one, but not while the run is training')


def run(args: Namespace) -> None:
    if not find_spec('gradio'):
        raise UserError('The studio needs Gradio. In the checkout, run: pip install ".[studio]"')
    # Collections that walk all of torch's and Gradio's objects slow the start, and later a slider.
    gc.disable()
    from ..config.load import import_modules
    from ..studio.server import serve
    from ..studio.workspace import Workspace

    gc.freeze()
    gc.enable()
    atexit.register(gc.unfreeze)  # Or some extensions report leaks.
    import_modules(args.imports)
    workspace = Workspace(args.checkpoint, args.keep, args.data, args.device)
    serve(workspace, args.host, args.port, open_browser=not args.no_browser)
