"""`python -m saferoot` becomes the native command."""

import os
import subprocess
import sys

from ._program import find_program, with_own_folders

if __name__ == "__main__":
    words = [str(find_program()), *sys.argv[1:]]
    variables = with_own_folders(os.environ)
    if sys.platform == "win32":
        sys.exit(subprocess.run(words, env=variables).returncode)
    os.execve(words[0], words, variables)
