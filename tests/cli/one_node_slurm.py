"""A private Slurm of one node, from Debian's slurmctld, slurmd, slurm-client and munge.

    python3 tests/cli/one_node_slurm.py COMMAND...

runs the command with SLURM_CONF set to it, and then stops it. It has its own folder, key and ports, listens on
loopback only, and touches no Slurm or munge that the machine may have.
"""

import contextlib
import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAX_ARRAY_SIZE = 3

CONFIG = """\
ClusterName=systole
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MaxArraySize={array}
KillWait=1
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=2
PartitionName=main Nodes=node Default=YES
"""


class CannotStart(Exception):
    pass


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        raise CannotStart(f"{name} is not installed")
    return found


def identity():
    """A host's name, its address, and the words to put before a daemon. Slurm binds to what its host's name means."""
    host = socket.gethostname()
    with contextlib.suppress(OSError):
        addresses = socket.gethostbyname_ex(host)[2]
        if all(ipaddress.ip_address(address).is_loopback for address in addresses):
            return host.split(".")[0], addresses[0], []
    renamed = [program("unshare"), "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
    if subprocess.run([*renamed, "true"], capture_output=True).returncode != 0:
        raise CannotStart("this host's name is not a loopback address, and its daemons cannot be given another")
    return "localhost", "127.0.0.1", renamed


def free_ports(address):
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as other:
        return [one.getsockname()[1], other.getsockname()[1]]


def listening_addresses(port):
    """As /proc gives them: hexadecimal, with the first byte of an IPv4 address last."""
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    sockets = [line.split() for table in tables for line in table]
    return [words[1].split(":")[0] for words in sockets if words[3] == "0A" and words[1].endswith(f":{port:04X}")]


def stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(5)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()


@contextlib.contextmanager
def one_node_slurm():
    """Yields the environment that reaches it."""
    munged, slurmctld, slurmd, _ = map(program, ["munged", "slurmctld", "slurmd", "sbatch"])
    host, address, renamed = identity()
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="systole-slurm-")))
        ports = free_ports(address)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(CONFIG.format(
            host=host, address=address, ports=ports, user=getpass.getuser(), folder=folder, array=MAX_ARRAY_SIZE))
        environment = {key: value for key, value in os.environ.items()
                       if not key.startswith(("SLURM", "SBATCH_", "SQUEUE_", "SCANCEL_", "SINFO_"))}
        environment["SLURM_CONF"] = str(folder / "slurm.conf")
        log = cleanup.enter_context((folder / "log").open("w"))
        daemons = []

        def start(*words):
            daemons.append(subprocess.Popen(words, env=environment, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log))
            cleanup.callback(stop, daemons[-1])

        def ask(*words):
            return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=60).stdout.strip()

        def wait_until(ready):
            deadline = time.monotonic() + 60
            while not ready():
                if time.monotonic() > deadline or any(daemon.poll() is not None for daemon in daemons):
                    raise CannotStart("Slurm did not come up:\n" + (folder / "log").read_text()[-1500:])
                time.sleep(0.1)

        # Unforced, munged wants a folder that every user can enter.
        start(munged, "--foreground", "--force", *(f"--{option}={folder}/munge.{option.split('-')[0]}"
                                                   for option in ("socket", "key-file", "pid-file", "seed-file")))
        wait_until((folder / "munge.socket").exists)
        for port, words in zip(ports, ([slurmctld, "-D"], [slurmd, "-D", "-N", "node"])):
            start(*renamed, *words)
            wait_until(lambda: listening_addresses(port))
            assert all(len(bound) == 8 and bound.endswith("7F") for bound in listening_addresses(port))
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle")
        try:
            yield environment
        finally:
            ask("scancel", "--partition=main")
            wait_until(lambda: not ask("squeue", "--noheader"))


if __name__ == "__main__":
    with one_node_slurm() as reach:
        sys.exit(subprocess.run(sys.argv[1:], env=reach).returncode)
