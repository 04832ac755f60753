"""Components that a config takes from mmagic, by names such as 'mmagic.SWD'."""
from typing import Any

from mmengine.registry import Registry

PREFIX = 'mmagic.'


def is_mmagic(cfg: dict) -> bool:
    return str(cfg.get('type')).startswith(PREFIX)


def build_mmagic(registry: Registry, cfg: dict) -> Any:
    """Build in mmagic's scope, where the parts that the component names are found."""
    return registry.build({**cfg, 'type': cfg['type'].removeprefix(PREFIX), '_scope_': 'mmagic'})
