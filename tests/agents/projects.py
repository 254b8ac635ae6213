"""Two real projects, fetched from their registries, each with a dev server that keeps its rows in SQLite."""

import shutil
import subprocess
import sys
from dataclasses import dataclass

PORT = 8766
NODE_SERVER = f"""\
const {{ DatabaseSync }} = require("node:sqlite");
const db = new DatabaseSync("dev.sqlite");
db.exec("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS user (username TEXT)");
const app = require(".")();
app.use(require(".").urlencoded());
app.post("/auth/register", (request, reply) => {{
  db.prepare("INSERT INTO user VALUES (?)").run(request.body.username);
  reply.send("ok");
}});
app.listen({PORT}, "127.0.0.1");
"""


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def unpack(folder, pattern):
    (archive,) = folder.glob(pattern)
    (folder / "source").mkdir()
    run("tar", "xf", archive, "--strip-components=1", "--no-same-owner", "-C", "source", cwd=folder)
    return folder / "source"


def fetch_flask(folder):
    pip = (sys.executable, "-m", "pip", "-q", "--disable-pip-version-check")
    run(*pip, "download", "--no-deps", "--no-binary", "flask", "flask==3.1.2", cwd=folder)
    source = unpack(folder, "flask-*.tar.gz")
    run("/usr/bin/python3", "-m", "venv", "--without-pip", ".venv", cwd=source)
    run(*pip, "--python", ".venv/bin/python", "install", "flask==3.1.2", "pytest==8.4.2", cwd=source)
    (source / ".gitignore").write_text(".env\n.venv\n__pycache__\n.pytest_cache\ninstance\n*.log\n")
    run("sh", "-c", f"{FLASK_COMMAND} init-db", cwd=source)
    return source


def fetch_express(folder):
    run("npm", "pack", "--silent", "express@5.1.0", cwd=folder)
    source = unpack(folder, "express-*.tgz")
    run("npm", "install", "--silent", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", cwd=source)
    (source / ".gitignore").write_text(".env\nnode_modules\ndev.sqlite*\n*.log\n")
    (source / "server.js").write_text(NODE_SERVER)
    return source


@dataclass(frozen=True)
class Project:
    name: str
    fetch: object
    sources: str  # a folder
    long_file: str  # the agent edits its start, and the user its end
    other_file: str
    comment: str
    test: str
    server: str
    database: str

    def copy(self, cache, to):
        folder = cache / self.name
        if not folder.exists():
            folder.mkdir()
            self.fetch(folder)
        shutil.copytree(folder / "source", to, symlinks=True, dirs_exist_ok=True)


FLASK_COMMAND = "PYTHONPATH=examples/tutorial .venv/bin/python -m flask --app flaskr"
FLASK = Project(
    name="flask",
    fetch=fetch_flask,
    sources="src",
    long_file="src/flask/app.py",
    other_file="src/flask/ctx.py",
    comment="#",
    test="PYTHONPATH=src .venv/bin/python -m pytest -q tests/test_views.py",
    server=f"{FLASK_COMMAND} run --port {PORT}",
    database="examples/tutorial/instance/flaskr.sqlite",
)
EXPRESS = Project(
    name="express",
    fetch=fetch_express,
    sources="lib",
    long_file="lib/response.js",
    other_file="lib/view.js",
    comment="//",
    test="""node -e 'require(".")(); console.log("1 passed")'""",
    server="node server.js",
    database="dev.sqlite",
)
