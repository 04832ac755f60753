"""A folder for the Hugging Face Hub: the weights, a model card and a grid of samples."""
import json
from pathlib import Path

from ..errors import UserError
from ..evaluation import Report
from ..storage import history, hub
from ..storage.model_card import model_card
from ..storage.outputs import check_outputs, made_by_us, notes_of
from ..storage.saved_run import is_export
from ..storage.trained_generator import TrainedGenerator, write_export
from ..utils.files import atomic_write, digest
from ..utils.images import make_grid, write_png
from .sample import sample

GRID_SIDE = 1024  # About so many pixels.

Scores = Report | str | Path


def export_for_hub(generator: TrainedGenerator, folder: Path, scores: Scores | None,
                   push: str | None, public: bool) -> None:
    if push is not None:
        hub.check_repository(push)
    weights, card, samples = (folder / name for name in (hub.WEIGHTS, hub.CARD, hub.SAMPLES))
    check_outputs([folder], [weights, card, samples], generator.inputs, _is_ours)
    reports = _logged_scores(generator) if scores is None else [_given_scores(generator, scores)]
    text = model_card(generator, reports, push or '')
    side = max(generator.data.height, generator.data.width)
    columns = max(2, min(8, GRID_SIDE // side))
    images = sample(generator, range(columns**2))
    with atomic_write(samples) as file:
        grid = make_grid(images, columns, scale=max(1, GRID_SIDE // (columns * side)))
        write_png(grid, file, Card=digest(text))
    with atomic_write(card) as file:
        file.write(text.encode())
    write_export(generator, weights)
    if push is not None:
        hub.upload(folder, push, public)


def _is_ours(path: Path) -> bool:
    """The grid is signed, and holds a digest of the card, so a card that was edited is kept."""
    samples = path.with_name(hub.SAMPLES)
    if path.name == hub.CARD:
        return notes_of(samples).get('Card') == digest(path.read_text('utf-8', errors='replace'))
    return made_by_us(samples) and 'Card' in notes_of(samples)


def _logged_scores(generator: TrainedGenerator) -> list[Report]:
    """Those that its run measured at this very iteration."""
    source = generator.source
    if source is None or is_export(source) or not source.with_name(history.FILE).is_file():
        return []
    return [
        Report(history.scores_in(row), row['protocol'])
        for row in history.read_history(source.parent)
        if row['iter'] == generator.iteration and 'protocol' in row
    ]


def _given_scores(generator: TrainedGenerator, scores: Scores) -> Report:
    try:
        content = scores.to_dict() if isinstance(scores, Report) else json.loads(
            Path(scores).read_bytes())
        protocol = content.pop('protocol')
        report = Report({name: float(value) for name, value in content.items()}, protocol)
        scored = protocol['generated']['iteration']
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f'{scores} does not hold the scores of one checkpoint, as "stransgan test '
                        '--out" writes them.') from error
    if scored != generator.iteration:
        raise UserError(f'These scores are of iteration {scored:,}, and the generator is of '
                        f'iteration {generator.iteration:,}.')
    return report
