"""Serves the studio, and only the studio."""
import errno
import ipaddress
import os
import socket
import tempfile
import threading
import webbrowser
from urllib.parse import urlsplit

import gradio as gr
import torch
import uvicorn
from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import UserError, check_range
from ..utils.hardware import keep_freed_memory
from .app import CSS, THEME, build_app
from .workspace import Workspace

PORTS = range(7860, 7960)
MAX_UPLOAD = '100mb'
# Gradio's routes that the page uses. Its others serve files, fetch addresses or keep records.
API, ROUTES = '/gradio_api/', ('run/', 'queue/', 'heartbeat/', 'upload', 'cancel', 'reset',
                               'app_id')
POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'"


class Guard:
    """Refuses the routes that the page does not use, and forbids the browser other hosts.

    On a loopback address it answers only to loopback names, or a web site could point a name of
    its own at the studio and read it.
    """

    def __init__(self, app: ASGIApp, is_local: bool) -> None:
        self.app, self.is_local = app, is_local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:

        async def send_with_policy(message: Message) -> None:
            if message['type'] == 'http.response.start':
                MutableHeaders(scope=message)['Content-Security-Policy'] = POLICY
            await send(message)

        if scope['type'] == 'http' and (reason := self._refusal(scope)):
            await PlainTextResponse(reason, 403)(scope, receive, send)
        else:
            await self.app(scope, receive, send_with_policy)

    def _refusal(self, scope: Scope) -> str | None:
        host = urlsplit('//' + Headers(scope=scope).get('host', '')).hostname or ''
        if self.is_local and not _is_loopback(host):
            return 'Open the studio as localhost, or start it with --host.'
        path = scope['path']
        if path.startswith(API) and not path.removeprefix(API).startswith(ROUTES):
            return 'The studio serves only its own page.'
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == 'localhost'


def _listen(host: str, port: int | None) -> socket.socket:
    check_range('The port', port or 0, 0, 65535)
    family = socket.AF_INET6 if ':' in host else socket.AF_INET
    for number in PORTS if port is None else [port]:
        try:
            return socket.create_server((host, number), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise UserError(f'The studio cannot listen on {host}: {error.strerror}.') from error
    raise UserError(f'Port {number} is in use. Choose another with --port.')


def serve(workspace: Workspace, host: str, port: int | None, open_browser: bool) -> None:
    """Until it is interrupted."""
    keep_freed_memory()
    if workspace.is_beside_training:
        torch.set_num_threads(max(1, torch.get_num_threads() // 4))
    with _listen(host, port) as listener, tempfile.TemporaryDirectory() as uploads:
        os.environ['GRADIO_TEMP_DIR'] = uploads  # By default, all users of a machine share one.
        app = gr.mount_gradio_app(
            FastAPI(openapi_url=None),
            build_app(workspace),
            '/',
            theme=THEME,
            css_paths=CSS,
            footer_links=[],
            max_file_size=MAX_UPLOAD,
            show_error=False,
            run_history=False,
            ssr_mode=False,
            enable_monitoring=False,
            mcp_server=False,
            pwa=False)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms.
        address, port = listener.getsockname()[:2]
        url = _announce(address, port)
        if open_browser and (os.environ.get('DISPLAY') or os.environ.get('WAYLAND_DISPLAY')):
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        # Open pages never hang up, so they are cut off at the end, which uvicorn calls an error.
        config = uvicorn.Config(
            Guard(app, _is_loopback(address)), log_level='critical', timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])


def _announce(address: str, port: int) -> str:
    shown = 'localhost' if ipaddress.ip_address(address).is_unspecified else address
    url = f'http://[{shown}]:{port}' if ':' in shown else f'http://{shown}:{port}'
    advice = f'From another machine, first run: ssh -L {port}:localhost:{port} THIS_MACHINE'
    if not _is_loopback(address):
        advice = 'It has no password: whoever can reach this port can use it.'
    print(f'The studio is at {url} (Ctrl+C ends it)\n{advice}', flush=True)
    return url
