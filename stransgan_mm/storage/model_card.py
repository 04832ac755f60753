"""The README.md of a model on the Hub. It names no path, and what users wrote in it stays text."""
import re
from collections.abc import Sequence
from typing import Any

import yaml

from ..datasets.sources import BUILTIN
from ..evaluation import Report
from ..utils.settings import to_plain
from ..utils.sizes import spelled
from ..version import __version__
from .hub import SAMPLES
from .locations import without_locations
from .trained_generator import TrainedGenerator

COLOURS = {1: 'grey', 3: 'RGB', 4: 'RGBA'}


def model_card(generator: TrainedGenerator, reports: Sequence[Report], repository: str) -> str:
    task = 'image-generation' if generator.classes else 'unconditional-image-generation'
    header: dict = dict(library_name='stransgan_mm', tags=['gan', 'stransgan', task])
    if not generator.classes:  # The Hub has no pipeline for class-conditional models.
        header['pipeline_tag'] = task
    sections = [
        f'---\n{yaml.safe_dump(header)}---',
        f'# {_text(repository.partition("/")[2])}' if repository else '# An STransGAN generator',
        f'![The first seeds]({SAMPLES})',
        _summary(generator),
        '## Use',
        _usage(repository or 'OWNER/NAME'),
        '## Scores',
        *([_scores(report) for report in reports] or ['These weights have not been scored.']),
        '## Recipe',
        *_recipe(generator),
    ]
    return '\n\n'.join(sections) + '\n'


def _text(value: object) -> str:
    """Neither Markdown nor HTML, on one line."""
    return re.sub(r'([\\`*_{}\[\]<>#|!&~$:@]|^[-+])', r'\\\1', ' '.join(str(value).split()))


def _settings(values: dict) -> str:
    """A block of YAML, with a longer fence than any in it."""
    text = yaml.safe_dump(
        without_locations(to_plain(values)),
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None)
    fence = '`' * max([3, *(len(run) + 1 for run in re.findall('`+', text))])
    return f'{fence}yaml\n{text}{fence}'


def _summary(generator: TrainedGenerator) -> str:
    data, parameters = generator.data, sum(weight.numel() for weight in generator.parameters())
    classes = f' in {len(data.classes):,} classes' if data.classes else ''
    images = f' on {data.images:,} images' if data.images else ''
    return (f'A GAN generator of {spelled(data.size)} {COLOURS[data.channels]} pictures{classes}, '
            f'with {parameters:,} parameters. It trained for {generator.iteration:,} iterations'
            f'{images}, and was exported by stransgan_mm {__version__}. The grid shows its first '
            'seeds, which were not picked.')


def _usage(repository: str) -> str:
    return ('With the `stransgan_mm` package installed:\n\n'
            f'```bash\nstransgan studio {repository}\n'
            f'stransgan sample {repository} --seeds 0-63 --out grid.png\n```\n\n'
            '```python\nfrom stransgan_mm import apis\n\n'
            f'generator = apis.load_generator({repository!r})\n'
            'pictures = apis.to_pil(apis.sample(generator, range(16)))\n```')


def _scores(report: Report) -> str:
    reference = dict(report.protocol['reference'])
    if reference.get('path') not in BUILTIN:
        reference['path'] = 'a local copy'
    protocol: dict[str, Any] = {**report.protocol, 'reference': reference}
    protocol['generated'] = {
        name: value
        for name, value in protocol.get('generated', {}).items()
        if name != 'checkpoint'
    }
    rows = [f'| {_text(name)} | {value:.5g} |' for name, value in report.scores.items()]
    return '\n\n'.join([
        '\n'.join(['| Score | Value |', '|---|---|', *rows]),
        *map(_text,
             Report(report.scores, protocol).warnings),
        'Only scores of the same protocol can be compared. This one was:',
        _settings(protocol),
    ])


def _recipe(generator: TrainedGenerator) -> list[str]:
    data = dict(preparation=generator.data.preparation, classes=generator.classes)
    network = _settings(dict(generator=generator.description, data=data))
    if generator.recipe is None:
        return [network, 'The file that this was made from did not record how it was trained.']
    training = {name: value for name, value in generator.recipe.items() if value}
    training['model'] = {
        name: value
        for name, value in training['model'].items()
        if name != 'generator'
    }
    return [network, 'It was trained with:', _settings(training)]
