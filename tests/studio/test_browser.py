"""The studio as a user meets it: its command, and its page in headless Chromium."""
import http.client
import re
import shutil
import signal
from contextlib import contextmanager
from io import BytesIO
from urllib.parse import urlsplit
from urllib.request import urlopen

import imageio_ffmpeg
import numpy as np
import pytest
from helpers import TINY, cli, contents, finish, picture, start, untrained, wait_for
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from stransgan_mm import apis

CHROMIUM = shutil.which('chromium') or shutil.which('chromium-browser')
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason='needs chromium on the PATH'),
    pytest.mark.usefixtures('here')
]
# Markup, and both kinds of template that Gradio fills in.
ODD = '<img src=x onerror=ran=1>${ran=1}{{a}}'
expect.set_options(timeout=30_000)


@pytest.fixture(scope='module')
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


class Visit:
    """One page, with what a user does on it."""

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.on('pageerror', self.faults.append)
        page.on('console', lambda line: line.type == 'error' and self.faults.append(line.text))
        page.on('request', self._note)
        page.goto(url)

    def _note(self, request):
        if not request.url.startswith((self.url, 'data:', 'blob:')):
            self.faults.append(request.url)

    def tab(self, name):
        self.page.get_by_role('tab', name=name).click()

    def press(self, name):
        self.page.get_by_role('button', name=name, exact=True).click()

    def slide(self, name, value):
        self.page.locator(f'#{name} input[type=range]').fill(str(value))

    def upload(self, name, path):
        with self.page.expect_file_chooser() as chooser:
            self.press(name)
        chooser.value.set_files(path)

    def download(self, name):
        with self.page.expect_download() as download:
            self.page.get_by_text(name, exact=True).click()
        download.value.save_as(download.value.suggested_filename)
        return download.value.suggested_filename

    def sees(self, view, text):
        expect(self.page.locator(f'#{view}')).to_contain_text(text)

    def counts(self, selector, count):
        expect(self.page.locator(selector)).to_have_count(count)

    def pixels(self, selector):
        source = self.page.locator(selector).get_attribute('src')
        return np.asarray(Image.open(BytesIO(urlopen(source).read())))

    def shows(self, caption, generator, latents):
        expect(self.page.locator('#stage figcaption')).to_have_text(caption)
        assert_alike(self.pixels('#stage img'), apis.sample_latents(generator, latents))

    def status_of(self, path, **headers):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc)
        connection.request('GET', path, headers=headers)
        return connection.getresponse().status


def assert_alike(shown, images):
    assert np.abs(np.asarray(shown).astype(int) - apis.make_grid(images)).max() <= 1


@contextmanager
def studio(browser, *arguments):
    server = start(
        'studio.py',
        *arguments,
        '--port',
        0,
        '--no-browser',
        env=dict(XDG_DATA_HOME=f'{arguments[0]}.home', HF_HUB_OFFLINE='1'))
    try:
        lines = iter(server.stdout.readline, '')
        url = next(found[0]
                   for line in lines
                   if (found := re.search(r'http://127.0.0.1:\d+', line)))
        with browser.new_context() as context:
            visit = Visit(context.new_page(), url)
            yield visit
            assert visit.faults == [] and visit.page.evaluate('window.ran') is None
            server.send_signal(signal.SIGINT)
            assert not re.search('Traceback|leaked', finish(server, 130))
    finally:
        server.kill()


def test_creating_with_a_conditional_rectangular_rgba_model(browser, here):
    g = untrained('hybrid', ['a', ODD, 'c'])
    apis.export(g, f'{ODD}.safetensors')
    with studio(browser, here / f'{ODD}.safetensors', '--keep', 'kept') as visit:
        page = visit.page
        visit.shows('Seed 0 · a', g, apis.latents_for(g, [0]))
        visit.sees('header', f'{ODD}.safetensors')
        page.get_by_label('Class').click()
        page.get_by_role('option', name=ODD).click()
        visit.press('More →')
        visit.press('Seed 30')
        visit.shows(f'Seed 30 · {ODD}', g, plain := apis.latents_for(g, [30], 1))
        visit.press('♥ Keep')
        visit.counts('#favourites .pick', 1)

        page.locator('#psi input[type=number]').fill('50')
        visit.sees('stage', 'psi 1.5')
        visit.slide('psi', 0.5)
        visit.shows(f'Seed 30 · {ODD} · psi 0.5', g, apis.truncate(g, plain, 0.5))
        visit.tab('Mix')
        visit.press('Mix 2')
        edited = apis.truncate(g, apis.mix(g, plain, apis.latents_for(g, [1001])), 0.5)
        visit.shows(f'Seed 30 · {ODD} · mixed · psi 0.5', g, edited)

        visit.tab('Edit')
        visit.press('Direction 2')
        visit.sees('amount', 'Direction 2')
        visit.slide('amount', 2)
        edited = apis.move(g, edited, apis.find_directions(g)['2'], 2)
        visit.shows(f'Seed 30 · {ODD} · mixed · psi 0.5 · 1 edit', g, edited)
        page.get_by_placeholder('Name this direction').fill(ODD)
        visit.press('Save')
        visit.sees('directions', ODD)
        assert apis.load_directions('kept/directions.npz')[ODD].equal(apis.find_directions(g)['2'])

        cli('sample', f'{ODD}.safetensors', '--latents', visit.download('↓ Latents'), '--out',
            'a.png')
        assert np.array_equal(Image.open('a.png'), visit.pixels('#stage img'))
        assert np.array_equal(Image.open('a.png'), Image.open(visit.download('↓ Picture')))

        visit.tab('Vary')
        visit.press('Variation 3')
        visit.shows(f'Variation · {ODD}', g, varied := apis.vary(g, edited).rows([2]))
        visit.press('♥ Keep')
        visit.counts('#favourites .pick', 2)
        visit.press('▶ Make a video')
        facts, *frames = imageio_ffmpeg.read_frames(visit.download('Download walk.mp4'))
        assert facts['size'] == (512, 256) and len(frames) == 60

        page.reload()
        visit.press('Favourite 2')
        visit.shows(f'Favourite · {ODD}', g, varied)
        visit.press('Remove Favourite 1')
        visit.counts('#favourites .pick', 1)
        assert len(apis.load_latents('kept/favourites.npz').noise) == 1
        visit.tab('Understand')
        visit.press('Find the nearest training images')
        visit.sees('notice', '--data')

        for path in here / 'kept/favourites.npz', here / 'a.png':
            assert visit.status_of(f'/gradio_api/file={path}') == 403
        assert (visit.status_of('/'), visit.status_of('/', Host='other.test')) == (200, 403)


def test_an_unconditional_model_without_styles_and_its_uploads(browser, here):
    g = untrained('paper')
    apis.export(g, 'model')
    (here / f'{ODD}.png').write_text('Not a picture.')
    picture(width=50, height=30).save('photo.jpg')
    apis.save_latents(apis.latents_for(g, [7, 8, 7]), 'some.npz')
    with studio(browser, here / 'model') as visit:
        page = visit.page
        visit.shows('Seed 0', g, apis.latents_for(g, [0]))
        expect(page.get_by_role('tab', name='Watch')).to_be_hidden()
        expect(page.get_by_label('Class')).to_be_hidden()
        visit.tab('Mix')
        visit.sees('mixes', 'has no styles')
        visit.press('▶ Make a GIF')
        visit.sees('notice', 'Keep two or more pictures first.')
        visit.upload('↑ Add latents', 'photo.jpg')
        visit.sees('notice', 'photo.jpg is not a latent file')
        visit.upload('↑ Add latents', 'some.npz')
        visit.counts('#favourites .pick', 2)
        assert len(list(here.glob('model.home/**/favourites.npz'))) == 1

        visit.tab('Photo')
        visit.upload('↑ Choose a photo', f'{ODD}.png')
        visit.sees('notice', 'cannot be read')
        page.get_by_label('Effort').click()
        page.get_by_role('option', name='Quick').click()
        visit.upload('↑ Choose a photo', 'photo.jpg')
        visit.sees('projection', 'Done.')
        visit.shows('photo.jpg', g, found := apis.load_latents(visit.download('↓ Latents')))
        target = apis.load_image(g, 'photo.jpg').float()
        errors = (apis.sample(g, range(50)) - target).square().mean((1, 2, 3))
        assert (apis.sample_latents(g, found) - target).square().mean() < errors.min()

        page.set_viewport_size(dict(width=380, height=700))
        visit.tab('Understand')
        visit.sees('attention', 'pixel (8, 8)')
        side = page.locator('#probe button').bounding_box()['width']
        page.locator('#probe button').click(position=dict(x=side * 2.5 / 16, y=side * 13.5 / 16))
        visit.sees('attention', 'pixel (2, 13)')
        red = visit.pixels('#attention figure:last-child img')[..., 0]
        row, column = np.unravel_index(red.argmax(), red.shape)
        assert (row // 4, column // 4) == (3, 0)  # Its window.
        assert page.evaluate('document.documentElement.scrollWidth') <= 380


def test_watching_a_run_in_progress(browser, here):
    run = here / 'run'
    options = [
        'train_cfg.max_iters=100000', 'default_hooks.checkpoint.interval=4',
        'default_hooks.checkpoint.max_keep_ckpts=-1', 'default_hooks.health.diversity_drop=2'
    ]
    training = start('train.py', TINY, '--work-dir', run, '--no-validate', '--cfg-options',
                     *options)
    try:
        wait_for((run / 'iter_8.pth').exists, training)
        training.send_signal(signal.SIGSTOP)  # It still holds its lock, and leaves us its core.
        before = contents(run)
        saved = {path: path.rename(here / path.name) for path in list(run.glob('*.pth'))}
        with studio(browser, run) as visit:  # As before the first checkpoint, it opens on Watch.
            visit.sees('checkpoints', 'none yet')
            for path, moved in saved.items():
                moved.rename(path)
            visit.sees('header', '10 classes')
            visit.sees('summary', re.compile(r'TrainingIteration \d+ of 100,000 · about .* left'))
            visit.sees('summary', 'Possible collapse')
            visit.sees('plan', '5,000 grey images')
            visit.sees('curves', 'Generator loss')
            assert np.array_equal(visit.pixels('#reals img'), Image.open(run / 'reals.png'))
            visit.slide('time', 0)
            visit.sees('samples', re.compile(r'Samples at iteration 4\b'))
            first = Image.open(run / 'samples/iter_0000004.png')
            assert np.array_equal(visit.pixels('#samples img'), first)

            visit.press('iter_4.pth')
            g = apis.load_generator(run / 'iter_4.pth')
            visit.sees('header', re.compile(r'iteration 4\b'))
            visit.shows('Seed 0 · T-shirt/top', g, apis.latents_for(g, [0]))
            visit.press('♥ Keep')
            visit.counts('#favourites .pick', 1)
            visit.tab('Understand')
            visit.press('Find the nearest training images')
            found = apis.nearest(apis.sample(g, [0]), apis.load_training_data(g))
            visit.sees('nearest', f'No. {found.indices[0, 0]} ')
            assert contents(run) == before

            # The run goes on undisturbed, and the page follows it.
            visit.tab('Watch')
            later = f'iter_{apis.load_generator(run).iteration + 8}.pth'
            training.send_signal(signal.SIGCONT)
            wait_for((run / later).exists, training)
            training.terminate()
            finish(training, 128 + signal.SIGTERM)
            visit.sees('summary', 'Stopped')
            visit.sees('samples', re.compile(r'Samples at iteration 4\b'))
            chip = visit.page.get_by_role('button', name=later).element_handle()
            chip.evaluate('(chip) => { window.chip = chip.cloneNode(true); }')
            (run / later).unlink()  # As between the page's last look and the click.
            visit.page.locator('#checkpoints .tiles').evaluate(
                '(tiles) => tiles.appendChild(window.chip).click()')
            visit.sees('notice', f'{later} is gone')
    finally:
        training.kill()
