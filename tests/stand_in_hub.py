"""As much of the Hugging Face Hub's HTTP interface as uploading and downloading a model needs."""
import base64
import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandInHub(ThreadingHTTPServer):
    """Attributes:
        files: Each repository's contents, by file name.
        requests: Each one's method and path.
    """

    def __init__(self):
        super().__init__(('127.0.0.1', 0), Handler)
        self.url = f'http://127.0.0.1:{self.server_port}'
        self.files, self.is_private, self.requests = {}, {}, []


class Handler(BaseHTTPRequestHandler):

    def log_message(self, *_):
        self.server.requests.append((self.command, self.path))

    def answer(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {'Content-Length': len(body), **headers}.items():
            self.send_header(name.replace('_', '-'), value)
        self.end_headers()
        if self.command != 'HEAD':
            self.wfile.write(body)

    def do_GET(self):
        repository, _, rest = self.path[1:].partition('/resolve/')
        revision, _, name = rest.partition('/')
        content = self.server.files.get(repository, {}).get(name)
        if content is None or revision not in ('main', 'v1'):
            return self.answer({}, 404, X_Error_Code='RepoNotFound')
        digest = hashlib.sha1(content).hexdigest()
        self.answer(content, ETag=f'"{digest}"', X_Repo_Commit=digest)

    do_HEAD = do_GET

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers['Content-Length']))
        repository = '/'.join(self.path.split('/')[3:5])
        if self.path == '/api/validate-yaml':
            self.answer({})
        elif self.headers['Authorization'] != 'Bearer may-write':
            self.answer(dict(error='Invalid token.'), 401)
        elif self.path == '/api/repos/create':
            asked = json.loads(body)
            repository = f"{asked['organization']}/{asked['name']}"
            hub.is_private[repository] = asked.get('private') or asked.get(
                'visibility') == 'private'
            hub.files.setdefault(repository, {})
            self.answer(dict(url=f'{hub.url}/{repository}'))
        elif '/preupload/' in self.path:
            files = json.loads(body)['files']
            self.answer(
                dict(
                    files=[each | dict(uploadMode='regular', shouldIgnore=False)
                           for each in files]))
        else:
            for line in map(json.loads, body.splitlines()):
                if line['key'] == 'file':
                    file = line['value']
                    hub.files[repository][file['path']] = base64.b64decode(file['content'])
            self.answer(dict(commitUrl=f'{hub.url}/{repository}/commit/1', commitOid='1'))
