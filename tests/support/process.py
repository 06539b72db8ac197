"""Child processes that cannot outlive the tests or run for ever."""
import subprocess

# The kernel kills such a child when its parent dies, however that happens.
TIED = ["setpriv", "--pdeathsig", "KILL"]


def words(*parts):
    """Strings are split at spaces; anything else, such as a path or a list, is taken whole."""
    result = []
    for part in parts:
        if isinstance(part, str):
            result += part.split()
        else:
            result += map(str, part) if isinstance(part, list) else [str(part)]
    return result


def check(*parts, stdin=None, timeout=60, stream="stdout"):
    argv = words(*parts)
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"{' '.join(argv)} failed with {done.returncode}: {done.stderr}")
    return getattr(done, stream)


def start(*parts, **options):
    return subprocess.Popen(TIED + words(*parts), **options)


def end(process):
    process.kill()
    process.communicate()
