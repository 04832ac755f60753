"""HTML for the views. Text is escaped here, and pictures travel inside the page as data."""
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from io import BytesIO

from torch import Tensor

from ..utils.images import to_picture

THUMBNAIL = 192


class Html(str):
    """Markup. Any other string that reaches :func:`tag` is text."""


def join(children: Iterable[str]) -> Html:
    return Html(''.join(each if isinstance(each, Html) else escape(each) for each in children))


def tag(name: str, *children: str, **attributes: object) -> Html:
    """``name`` may carry classes, as in 'div.tile.chosen'. ``data_key`` is written data-key."""
    name, *classes = name.split('.')
    attributes['class'] = ' '.join(filter(None, classes)) or None
    written = ''.join(
        f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
        if value is not None)
    return Html(f'<{name}{written}>' + ('' if name == 'img' else f'{join(children)}</{name}>'))


def data_uri(content: bytes, media_type: str) -> str:
    return f'data:{media_type};base64,{b64encode(content).decode()}'


def image(pixels: Tensor, alt: str = '', thumbnail: bool = True) -> Html:
    """Of ``(C, H, W)`` bytes. Only the thumbnail of a large picture loses anything."""
    picture, file = to_picture(pixels), BytesIO()
    kind = 'webp' if thumbnail and max(picture.size) > THUMBNAIL else 'png'
    if thumbnail:
        picture.thumbnail((THUMBNAIL, THUMBNAIL))
    picture.save(file, kind, compress_level=1, quality=90, method=0)
    return tag('img.art', src=data_uri(file.getvalue(), f'image/{kind}'), alt=alt)


def figure(content: Html, caption: str, aspect: float = 1) -> Html:
    """``aspect`` is the picture's width over its height, for the styles that limit its height."""
    return tag('figure', content, tag('figcaption', caption), style=f'--aspect: {aspect:.3f}')


def tile(key: str,
         label: str,
         *content: Html,
         chosen: bool = False,
         removable: bool = False) -> Html:
    """A button whose click sends ``key``, and perhaps one that sends it to be removed."""
    button = tag(
        'button.pick',
        *content,
        data_key=key,
        aria_label=label,
        title=label,
        aria_pressed=str(chosen).lower())
    remove = tag(
        'button.remove',
        '\N{MULTIPLICATION SIGN}',
        data_key=key,
        data_remove=1,
        aria_label=f'Remove {label}')
    return tag('div.tile', button, remove if removable else '')


def tiles(items: Iterable[Html], kind: str = '') -> Html:
    return tag(f'div.tiles.{kind}', *items)


def hint(text: str) -> Html:
    return tag('p.hint', text)


def empty(text: str) -> Html:
    return tag('p.empty', text)


def bar(share: float) -> Html:
    done = tag('div', style=f'width: {min(share, 1):.1%}')
    return tag('div.bar', done, role='progressbar', aria_valuenow=round(100 * min(share, 1)))


def chart(title: str, points: list[tuple[float, float]]) -> Html:
    """A curve over thousands of images, with its last value and its range."""
    xs, ys = zip(*points, strict=True)
    low, high = min(ys), max(ys)
    shown = [*points[::len(points) // 400 + 1], points[-1]]
    line = ' '.join(f'{100 * x / (xs[-1] or 1):.2f},'
                    f'{100 * (high - y) / (high - low) if high > low else 50:.2f}'
                    for x, y in shown)
    end = line.rpartition(' ')[2]
    drawing = tag(
        'svg',
        tag('polyline', points=line),
        tag('polyline.end', points=f'{end} {end}'),
        viewBox='0 0 100 100',
        preserveAspectRatio='none')
    return tag('div.chart', tag('header', tag('span', title, title=title),
                                tag('b', f'{ys[-1]:.4g}')),
               tag('div.y', tag('span', f'{high:.3g}'), tag('span', f'{low:.3g}')), drawing,
               tag('div.x', tag('span', '0'), tag('span', f'{xs[-1]:,.1f} thousand images')))
