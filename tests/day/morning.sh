#!/bin/sh
# What the user has before the day starts: a home, three projects with dotenv files, and a fourth with remotes.
set -e
mkdir -p ~/.ssh web/src api/tests crate/src repo/remotes
echo key > ~/.ssh/id_ed25519
printf 'fund=false\naudit=false\nupdate-notifier=false\n//npm.example/:_authToken=t9Kq2mXw7Rb4Zc1v\n' > ~/.npmrc
printf '[user]\nname = Sam\nemail = sam@example.com\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n' > ~/.gitconfig
first_commit() { git init -q && git add -A && git commit -qm first; }

cd web
printf 'node_modules\ndist\n.env\n.env.local\n*.log\n' > .gitignore
printf 'VITE_API=https://api.example/v1\nSESSION_SECRET=Zc1v8Hd3t9Kq2mXw7Rb4\n' > .env
echo VITE_API=http://test.example > .env.test
echo '{"name": "web", "private": true, "type": "module", "scripts": {"build": "vite build", "dev": "vite"}}' > package.json
echo '<script type="module" src="/src/main.js"></script>' > index.html
echo 'document.title = import.meta.env.VITE_API' > src/main.js
cat > get.mjs <<'END'
// Waits until the dev server serves main.js with a text in it.
for (let tries = 0; tries < 300; tries++) {
  const page = await fetch("http://127.0.0.1:58173/src/main.js").then((reply) => reply.text(), () => "");
  if (page.includes(process.argv[2])) process.exit(0);
  await new Promise((wake) => setTimeout(wake, 100));
}
process.exit(1);
END
first_commit

cd ../api
printf '.venv\n.env\n__pycache__\n.pytest_cache\n.ruff_cache\n' > .gitignore
echo DATABASE_URL=postgres://app:Hd3t9Kq2mXw7@localhost/app > .env
printf '[project]\nname = "api"\nversion = "0"\nrequires-python = ">=3.9"\n' > pyproject.toml
cat > tests/test_settings.py <<'END'
from dotenv import dotenv_values


def test_the_database_is_named(tmp_path):
    (tmp_path / "a").write_text("a")
    assert dotenv_values(".env")["DATABASE_URL"].endswith("@localhost/app")
END
cat > .pre-commit-config.yaml <<'END'
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        language: python
        additional_dependencies: [ruff==0.14.0]
        entry: ruff format
        types: [python]
END
first_commit

cd ../crate
echo target > .gitignore
printf '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n' > Cargo.toml
printf 'fn main() {println!("{}", itoa::Buffer::new().format(1));}\n#[test]\nfn starts() {main()}\n' > src/main.rs
first_commit

cd ../repo
printf 'remotes\ntrees\n.env\n' > .gitignore
echo TOKEN=Rb4Zc1v8Hd3t9Kq2 > .env
echo MODE=test > .env.test
echo one > a.txt
echo 'rm -rf trees/scratch' > clean.sh
first_commit
git init -q --bare remotes/origin.git
mkdir remotes/lib && cd remotes/lib && echo lib > lib.txt && first_commit
