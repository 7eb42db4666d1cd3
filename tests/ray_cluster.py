"""A Ray cluster of two nodes, in a network namespace that has only loopback.

Ray listens on every interface, and at its start probes outside addresses. In here it can reach nothing, and
all its processes end with the namespace.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

PROGRAMS = Path(sys.executable).parent
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]

# Ray's own way to have several nodes on one machine. It makes its token in HOME.
TWO_NODES = """
import os
from ray.cluster_utils import Cluster

cluster = Cluster(shutdown_at_exit=False)
cluster.add_node(include_dashboard=False, node_ip_address="127.0.0.1")
os.environ["SECOND_NODE"] = "1"
cluster.add_node(node_ip_address="127.0.0.1")
"""

# Every Python process of the cluster loads this. A file in ~/faults names a thing that kills the worker that
# opens or imports it, and holds how many more times. ~/opened lists the weights that workers read.
SABOTEUR = """
import os, sys

def watch(event, details):
    if event in ("open", "import") and "/faults/" not in str(details[0]):
        name, home = os.path.basename(str(details[0])), os.environ["HOME"]
        if name == "model.safetensors":
            print(os.getpid(), file=open(f"{home}/opened", "a"), flush=True)
        for fault, victim in ((name, os.getpid()), (f"{name} node", os.getppid())):
            if name and os.path.isfile(path := f"{home}/faults/{fault}") and (left := int(open(path).read())):
                if victim == os.getpid() or os.environ.get("SECOND_NODE"):
                    print(left - 1, file=open(path, "w"), flush=True)
                    os.kill(victim, 9)
                    os.kill(os.getpid(), 9)

if any("default_worker" in word for word in sys.orig_argv[:3]):
    sys.addaudithook(watch)
"""


def why_impossible():
    if missing := [name for name in ("unshare", "nsenter", "ip") if not shutil.which(name)]:
        return f"no network namespace can be made for Ray: {missing[0]} is missing"
    tried = subprocess.run([*UNSHARE, "ip", "link", "set", "lo", "up"], capture_output=True, text=True)
    return f"no network namespace can be made for Ray: {tried.stderr.strip()}" if tried.returncode else None


class Cluster:
    def __init__(self, home, process):
        self.home, self.process = home, process
        paths = [str(home), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.variables = os.environ | {
            "HOME": str(home),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
            "HF_HUB_OFFLINE": "1",
            "PYTHONPATH": os.pathsep.join(paths),
            "RAY_TMPDIR": str(home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_health_check_period_ms": "500",
            "RAY_memory_monitor_refresh_ms": "0",  # other tests share the machine's memory
        }
        self.variables.pop("RAY_ADDRESS", None)

    def run(self, program, *arguments, fails=False, **variables):
        inside = ["nsenter", f"--target={self.process}", "--user", "--preserve-credentials"]
        inside += ["--net", "--pid", "--mount"]
        with (
            tempfile.TemporaryFile("w+") as out,
            tempfile.TemporaryFile("w+") as err,
        ):  # daemons keep a pipe open
            command = [*inside, PROGRAMS / program, *map(str, arguments)]
            done = subprocess.run(
                command, stdout=out, stderr=err, env=self.variables | variables, timeout=900
            )
            out.seek(0), err.seek(0)
            done.stdout, done.stderr = out.read(), err.read()
        assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def start(self):
        self.run("python", "-c", TWO_NODES)

    def sabotage(self, faults):
        """By file or module name, how many workers it kills. With " node" after it, their node dies too."""
        shutil.rmtree(self.home / "faults", ignore_errors=True)
        (self.home / "faults").mkdir()
        for name, times in faults.items():
            (self.home / "faults" / name).write_text(str(times))

    def left(self, name):
        return int((self.home / "faults" / name).read_text())


@contextmanager
def namespace():
    """Yields a cluster that has no nodes yet."""
    script = "ip link set lo up && echo up && read -r _"
    with (
        tempfile.TemporaryDirectory(prefix="ray") as folder,  # short, for the paths of sockets
        subprocess.Popen(
            [*UNSHARE, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as holder,
    ):
        assert holder.stdout.readline() == b"up\n"
        [first] = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().split()
        devices = Path(f"/proc/{first}/net/dev").read_text().splitlines()[2:]
        routes = Path(f"/proc/{first}/net/route").read_text().splitlines()[1:]
        assert (
            devices
            and not routes
            and Path(f"/proc/{first}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
        )
        # Without this file Ray asks the clouds' metadata services where it runs.
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
        (Path(folder) / "sitecustomize.py").write_text(SABOTEUR)
        yield Cluster(Path(folder), first)
