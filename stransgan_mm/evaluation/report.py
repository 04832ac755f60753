"""Scores, with how they were measured."""
from typing import NamedTuple


class Report(NamedTuple):
    scores: dict[str, float]
    protocol: dict

    def to_dict(self) -> dict:
        return {**self.scores, 'protocol': self.protocol}

    @property
    def warnings(self) -> list[str]:
        facts, lines = self.protocol, []
        if flattered := facts.get('trained_against'):
            lines.append('NOT TO BE TRUSTED: the generator trained against the network that gives '
                         f'{", ".join(flattered)}.')
        if facts['reference'].get('unverified'):
            lines.append(f"UNVERIFIED: {facts['reference']['path']} does not say which images, "
                         'preparation or extractor it was made with.')
        return lines + facts.get('caveats', [])

    def __str__(self) -> str:
        facts = self.protocol
        scores = '  '.join(f'{name} {value:.5g}' for name, value in self.scores.items())
        real = f"{facts['num_real']:,} of " if facts['num_real'] else ''
        how = (f"({facts['num_samples']:,} samples against {real}{facts['reference']['path']}, "
               f"seed {facts['seed']})")
        return '\n  '.join([f'{scores}  {how}', *self.warnings])
