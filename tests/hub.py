"""A loopback stand-in for the Hugging Face Hub, after the requests that its client makes.

It takes every file inside the commit, so of the real Hub's large-file transfer only a refusal is
exercised. A job runs its command here, with `apt-get` and `pip` doing nothing. It refuses a folder
above the Hub's limit, and a commit above the size that the Hub advises.
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

REPOSITORY = r"((?:models|datasets)/[^/]+/[^/]+)"


class Hub(ThreadingHTTPServer):
    TOKEN, USER = "hf_stand_in", "club"
    FILES_PER_COMMIT, ENTRIES_PER_FOLDER = 100, 10_000

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.folder = f"http://127.0.0.1:{self.server_port}", folder
        self.files, self.private, self.jobs = {}, {}, []
        self.earlier = {}
        """Files by repository and commit, for those that are not the newest."""
        self.upload_mode = "regular"
        self.runs_jobs = True
        self.refusals = {}
        """A status and an error's text, by a pattern such as ``POST /api/jobs``."""
        self.requests, self.stalls_on, self.closing = [], None, threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def add(self, name, folder, private=False):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        self.files[name] = {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}
        self.private[name] = private

    def commit_of(self, name):
        return hashlib.sha1(b"".join([name.encode(), *self.files[name].values()])).hexdigest()

    def run(self, job):
        shims = self.folder / job["id"] / "bin"
        shims.mkdir(parents=True)
        for name in ("apt-get", "pip"):
            (shims / name).write_text("#!/bin/sh\n")
            (shims / name).chmod(0o755)
        path = os.pathsep.join([str(shims), str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {
            "PATH": path,
            "PYTHONPATH": "",
            "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        }
        done = subprocess.run(
            job["command"],
            cwd=shims.parent,
            env=environment | job["environment"] | job["secrets"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        job["log"] = done.stdout.splitlines()
        job["status"] = {"stage": "ERROR" if done.returncode else "COMPLETED"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        address = urlsplit(self.path)
        self.query = parse_qs(address.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((f"{self.command} {address.path}", self.headers))
        if self.server.stalls_on and re.search(self.server.stalls_on, self.server.requests[-1][0]):
            return self.server.closing.wait()
        for pattern, (status, text) in self.server.refusals.items():
            if re.search(pattern, self.server.requests[-1][0]):
                return self.send({"error": text}, status, {"X-Error-Message": text})
        self.known = self.headers.get("Authorization") == f"Bearer {Hub.TOKEN}"
        if (self.command not in ("GET", "HEAD") or "/jobs/" in self.path) and not self.known:
            return self.send({"error": "Invalid credentials"}, 401)
        for pattern, route in ROUTES.items():
            if found := re.fullmatch(pattern, f"{self.command} {unquote(address.path)}"):
                try:
                    return route(self, self.server, *found.groups())
                except KeyError:
                    break
        return self.send({}, 404, {"X-Error-Code": "RepoNotFound"})

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def send(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def named(self):
        fields = json.loads(self.body)
        owner = fields.get("organization") or Hub.USER
        return f"{fields.get('type') or 'model'}s/{owner}/{fields['name']}", fields

    def create(self, hub):
        name, fields = self.named()
        status = 409 if name in hub.files else 200
        hub.files.setdefault(name, {})
        hub.private.setdefault(name, fields.get("visibility") == "private")
        self.send({"url": f"{hub.url}/{name.removeprefix('models/')}"}, status)

    def delete(self, hub):
        del hub.files[self.named()[0]]
        self.send({})

    def settings(self, hub, name):
        hub.private[name] = json.loads(self.body)["visibility"] == "private"
        self.send({})

    def info(self, hub, name):
        siblings = [{"rfilename": file} for file in hub.files[name]]
        fields = {"private": hub.private[name], "sha": hub.commit_of(name), "siblings": siblings}
        self.send({"id": name.partition("/")[2], **fields})

    def tree(self, hub, name):
        self.send(
            [
                {
                    "type": "file",
                    "path": path,
                    "size": len(data),
                    "oid": hashlib.sha1(data).hexdigest(),
                }
                for path, data in hub.files[name].items()
            ]
        )

    def download(self, hub, kind, repository, revision, path):
        name = f"{kind or 'models/'}{repository}"
        newest = hub.commit_of(name)
        commit = newest if revision == "main" else revision
        files = hub.files[name] if commit == newest else hub.earlier.get((name, commit))
        if files is None:
            return self.send({}, 404, {"X-Error-Code": "RevisionNotFound"})
        if path not in files:
            return self.send({}, 404, {"X-Error-Code": "EntryNotFound"})
        data = files[path]
        tags = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(data).hexdigest()}
        return self.send(data, 200, tags)

    def preupload(self, hub, name):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        mode = {"uploadMode": hub.upload_mode, "shouldIgnore": False}
        self.send({"files": [{"path": path, **mode} for path in paths]})

    def large_files(self, hub):
        action = {"actions": {"upload": {"href": f"{hub.url}/storage"}}}
        self.send({"objects": [file | action for file in json.loads(self.body)["objects"]]})

    def commit(self, hub, name):
        _header, *changes = map(json.loads, self.body.splitlines())
        if len(changes) > hub.FILES_PER_COMMIT:
            return self.send({"error": "Too many files in one commit"}, 413)
        files = dict(hub.files[name])
        for change in changes:
            if change["key"] == "file":
                files[change["value"]["path"]] = base64.b64decode(change["value"]["content"])
            elif change["key"] == "deletedFile":
                del files[change["value"]["path"]]
        folders = Counter(PurePosixPath(path).parent for path in files)
        if max(folders.values(), default=0) > hub.ENTRIES_PER_FOLDER:
            return self.send({"error": "Too many files in one folder"}, 400)
        hub.files[name].clear()
        hub.files[name].update(files)
        commit = hub.commit_of(name)
        address = f"{hub.url}/{name.removeprefix('models/')}/commit/{commit}"
        return self.send({"commitUrl": address, "commitOid": commit})

    def whoami(self, hub):
        self.send({"name": Hub.USER}, 200 if self.known else 401)

    def start_job(self, hub):
        job = json.loads(self.body) | {
            "id": str(len(hub.jobs)),
            "owner": {"id": "1", "name": Hub.USER, "type": "user"},
            "status": {"stage": "RUNNING"},
            "log": [],
        }
        hub.jobs.append(job)
        if hub.runs_jobs:
            threading.Thread(target=hub.run, args=(job,), daemon=True).start()
        self.send(job)

    def list_jobs(self, hub):
        wanted = dict(label.split("=") for label in self.query.get("label", []))
        self.send([job for job in hub.jobs if wanted.items() <= job["labels"].items()])

    def job_log(self, hub, number):
        events = (json.dumps({"data": line}) for line in hub.jobs[int(number)]["log"])
        self.send("".join(f"data: {event}\n\n" for event in events).encode())

    def cancel_job(self, hub, number):
        hub.jobs[int(number)]["status"] = {"stage": "CANCELED"}
        self.send({})


ROUTES = {
    "GET /api/whoami-v2": Handler.whoami,
    "POST /api/validate-yaml": lambda request, hub: request.send({}),
    "POST /api/repos/create": Handler.create,
    "DELETE /api/repos/delete": Handler.delete,
    f"PUT /api/{REPOSITORY}/settings": Handler.settings,
    f"GET /api/{REPOSITORY}(?:/revision/\\w+)?": Handler.info,
    f"GET /api/{REPOSITORY}/tree/\\w+": Handler.tree,
    f"POST /api/{REPOSITORY}/preupload/main": Handler.preupload,
    r"POST /.+\.git/info/lfs/objects/batch": Handler.large_files,
    f"POST /api/{REPOSITORY}/commit/main": Handler.commit,
    r"(?:GET|HEAD) /(datasets/)?([^/]+/[^/]+)/resolve/(\w+)/(.+)": Handler.download,
    "POST /api/jobs/me": Handler.start_job,
    "GET /api/jobs/me": Handler.list_jobs,
    r"GET /api/jobs/me/(\d+)": lambda request, hub, number: request.send(hub.jobs[int(number)]),
    r"GET /api/jobs/me/(\d+)/logs": Handler.job_log,
    r"POST /api/jobs/me/(\d+)/cancel": Handler.cancel_job,
}
