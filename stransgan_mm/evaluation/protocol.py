"""Whether two values of a metric were measured in the same way, and so can be compared."""
from collections import defaultdict
from collections.abc import Iterable

from ..utils.files import digest


def protocol_id(score: str, protocol: dict) -> str:
    """A digest of all that ``score`` depends on, apart from the generator."""
    extractors = protocol['extractors']
    own = {name: weights for name, weights in extractors.items() if name in score}
    settings = protocol.get('metrics', {}).get(score)
    return digest(score, own or extractors, protocol['num_samples'], protocol['num_real'],
                  protocol['seed'], protocol['reference']['fingerprint'],
                  *([settings] if settings else []))


def distinct_names(measured: Iterable[tuple[str, dict]]) -> dict[str, str]:
    """A name for each :func:`protocol_id` among these scores and their protocols.

    A score that was measured in one way only keeps its own name.
    """
    ways: dict[str, dict[str, dict]] = defaultdict(dict)
    for score, protocol in measured:
        ways[score][protocol_id(score, protocol)] = protocol
    return {
        key: score if len(protocols) == 1 else f'{score} ({_summary(protocol)}; {key[:4]})'
        for score, protocols in ways.items()
        for key, protocol in protocols.items()
    }


def _summary(protocol: dict) -> str:
    real = f"{protocol['num_real']:,} real" if protocol['num_real'] else 'unverified statistics'
    return f"{protocol['num_samples']:,} samples, {real}"
